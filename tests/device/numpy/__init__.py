"""The tests that need `jumar.numpy` to have an NPU."""
