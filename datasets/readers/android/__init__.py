"""Readers of Android apps and of the lists that label them."""
