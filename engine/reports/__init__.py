"""What leaves baserate: JSON summaries, whole reports and export files."""
