"""The MindSpore front end, on the host."""
