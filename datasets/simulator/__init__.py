"""A seeded stand-in for the CICIDS2017 week, built from simulated packets."""
