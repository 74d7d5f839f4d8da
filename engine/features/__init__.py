"""Feature extraction: turn rows into a numeric matrix. Everything here is fitted on training rows only."""
