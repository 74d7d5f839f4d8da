"""Results as plain tables and plots, for every front end to draw."""
