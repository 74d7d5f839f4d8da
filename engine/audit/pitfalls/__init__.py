"""One module per pitfall. Each public function is a check that is listed in checks.py, and returns a Finding."""
