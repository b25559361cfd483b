"""Random campaigns, sanitizers, long runs, and planted faults."""
