"""A guided tour inside the real app."""
