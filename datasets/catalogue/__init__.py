"""The datasets that have names: what they are, where they are, and downloading them."""
