"""The Ascend C simulator, the simulated CANN, and the timing model."""
