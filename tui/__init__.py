"""The Textual app. It draws views and computes nothing."""
