"""Readers that turn files into typed, labelled columns."""
