"""Evaluation protocols: splits, which are indices, and scorers, which fit a method and test it on a split."""
