"""Small helpers that the whole project uses."""
