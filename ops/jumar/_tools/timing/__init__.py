"""Models the time of the Ascend C kernels, and searches for faster tilings."""
