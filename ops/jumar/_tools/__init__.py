"""This is the `jumar` command, `jumar.estimate`, and what they run."""
