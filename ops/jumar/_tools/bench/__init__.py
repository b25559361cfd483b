"""Times our kernels against their peers, for `jumar bench`."""
