"""Sampling bias in Android malware detection: where the apps come from."""
