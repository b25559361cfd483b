"""Runs the native module, and holds the choice of back end, the launch record and the cache."""
