"""Table formats, and finding the labels of a table."""
