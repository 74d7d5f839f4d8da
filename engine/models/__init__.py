"""scikit-learn estimators, and the table that registers them."""
