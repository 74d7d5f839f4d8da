"""files of labels and scores written by another tool."""
