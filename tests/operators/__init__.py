"""The operators' arithmetic and argument checks, on the CPU kernels and the simulator."""
