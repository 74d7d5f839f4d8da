"""Files in, a Dataset out. Knows no model."""
