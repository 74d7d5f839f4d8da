"""The ageing study's pages."""
