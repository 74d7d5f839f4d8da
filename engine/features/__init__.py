"""Columns to a numeric matrix. Everything here is fitted on training rows only."""
