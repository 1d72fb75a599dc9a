"""Readers for each kind of dataset source: image files, archives, array files, public and synthetic datasets."""
