"""Screens that open over another and return to it."""
