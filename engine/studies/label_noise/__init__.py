"""Wrong training labels, and how much cleansing gives back."""
