"""Features: maps from one image to one array."""
