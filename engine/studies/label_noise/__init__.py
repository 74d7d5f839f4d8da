"""The cost of wrong training labels, and how much of it cleansing recovers."""
