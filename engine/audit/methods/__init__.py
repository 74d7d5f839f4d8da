"""The techniques that the checks measure with."""
