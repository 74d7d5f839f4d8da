"""Files of another tool's labels and scores."""
