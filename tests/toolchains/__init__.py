"""Finding CANN and nvcc, and building with them."""
