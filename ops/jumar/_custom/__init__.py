"""Users' own operators: declaring them, building their kernels, and the project to start from."""
