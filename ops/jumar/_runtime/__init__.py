"""The native module, the choice of back end, the record of launches, and the cache."""
