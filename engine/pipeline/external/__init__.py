"""Estimators that are not ours, and scores that were made elsewhere."""
