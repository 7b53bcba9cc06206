"""The graph of steps, their cache keys, the cache and its codec."""
