"""Simulates the "hccl" process group. gloo carries its bytes between one machine's processes."""
