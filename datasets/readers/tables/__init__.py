"""The formats that a table comes in, and what is worked out about its labels."""
