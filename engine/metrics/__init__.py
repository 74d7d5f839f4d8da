"""What is read off labels, scores and predictions."""
