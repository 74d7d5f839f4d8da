"""The Result of a run, and everything that is computed from it without fitting again."""
