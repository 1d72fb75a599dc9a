"""Domain-independent utilities: arrays, files, caching, parallelism, progress, resource limits and text."""
