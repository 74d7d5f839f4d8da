"""Choosing parameters on folds of the training rows, as D'hooge et al. did."""
