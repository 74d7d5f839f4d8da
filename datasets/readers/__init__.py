"""The steps from a file's bytes to typed, labelled columns."""
