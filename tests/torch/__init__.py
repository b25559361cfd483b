"""The torch front end, on the host."""
