"""The choice of back end, the record of launches, and the cache."""
