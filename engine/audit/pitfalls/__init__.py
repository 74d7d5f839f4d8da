"""One file a pitfall. Each check is a function from a Bench to a Finding."""
