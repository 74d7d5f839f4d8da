"""Looking into a result with its data at hand: rows, where errors gather, and what dominates distances."""
