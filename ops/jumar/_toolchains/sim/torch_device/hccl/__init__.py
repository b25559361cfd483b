"""The "hccl" process group, whose bytes gloo carries between the processes of one machine."""
