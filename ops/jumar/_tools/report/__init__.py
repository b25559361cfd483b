"""Gathers into one file all that a device's owner can tell us about it, for `jumar report`."""
