"""Kernel expressions: the parser and the syntax tree."""
