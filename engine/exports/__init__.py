"""Views and predictions as files."""
