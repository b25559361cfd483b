"""Finds CANN and nvcc, and builds and loads what must match the user's machine."""
