"""Builds the simulated device: a folder laid out as a CANN installation, over sim/runtime."""
