"""The app's main screens, and their keys."""
