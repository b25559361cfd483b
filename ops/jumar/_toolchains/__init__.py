"""Finding CANN and nvcc, and building and loading what must match the user's machine."""
