"""Where fits run and where their results are kept."""
