"""The measurement methods that the checks use."""
