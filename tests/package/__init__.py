"""The package as a whole: its installation, its public surface, and its documents."""
