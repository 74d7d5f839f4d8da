"""C++ source: its syntax tree, its unused code, and the terms that describe its style."""
