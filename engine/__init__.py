"""A Dataset and an Experiment in, a Result out. Knows no terminal."""

__version__ = "0.1.0"
