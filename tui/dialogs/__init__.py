"""Modal screens, which open over another screen and return to it."""
