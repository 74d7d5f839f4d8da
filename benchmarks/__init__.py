"""Speed and quality against other libraries. Nothing here runs in the tests."""
