"""Jumar on an NPU or a GPU, real or simulated."""
