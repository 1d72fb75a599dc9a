"""Quantities of a pair of samples, such as inner products, and their cache."""
