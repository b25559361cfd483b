"""Users' operators."""
