"""A Dataset and an Experiment in, a Result out. Knows no terminal."""
