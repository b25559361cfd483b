"""This is the `jumar` command, and what it runs. Nothing else in the package imports it."""
