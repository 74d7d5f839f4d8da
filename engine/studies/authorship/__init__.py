"""Authorship attribution on Google Code Jam, with and without the unused code of templates."""
