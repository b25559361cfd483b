"""`jumar report`: all that a device's owner can tell us about it, in one file."""
