"""Readers of source code: gadgets and whole programs."""
