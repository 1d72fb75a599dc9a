"""Heuristics that infer labels, partitions and image shapes from names and values.

Each heuristic is needed by a public dataset or by a layout that the manual documents, and its docstring says which.
Ambiguous input raises `UserError` with the settings that resolve it.
"""
