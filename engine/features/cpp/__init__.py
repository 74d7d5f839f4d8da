"""C++ source analysis: tokens, the syntax tree, unused-code removal, and style features."""
