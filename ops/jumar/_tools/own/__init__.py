"""What the commands do only for a user's operator: its cases, its gradient and its inputs."""
