"""Output for other tools and readers: JSON summaries, full reports and export files."""
