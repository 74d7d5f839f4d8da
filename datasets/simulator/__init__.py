"""Seeded simulations for the demo: the CICIDS2017 week, built from simulated packets, and an Android app market."""
