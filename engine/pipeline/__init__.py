"""From a dataset to the rows that train, validate and test."""
