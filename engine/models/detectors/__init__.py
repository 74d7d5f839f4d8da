"""Anomaly detectors, which learn from benign rows alone."""
