"""`jumar bench`: the CPU kernels against their peers."""
