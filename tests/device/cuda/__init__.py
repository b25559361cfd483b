"""The tests of the CUDA kernels, on a GPU or on the host."""
