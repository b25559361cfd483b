"""The simulated device: a stand-in for a CANN installation, over sim/runtime."""
