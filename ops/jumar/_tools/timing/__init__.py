"""The modelled time of the Ascend C kernels, and the search for faster tilings."""
