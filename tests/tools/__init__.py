"""The `jumar` command."""
