"""Labels from a schedule of attacks: who attacked whom, and when."""
