"""`jumar.numpy`."""
