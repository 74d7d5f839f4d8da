"""Metrics, thresholds and confidence intervals, computed from labels, scores and predictions."""
