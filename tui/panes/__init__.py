"""The tabs under the leaderboard. Each asks the engine for its views, and only while it is on show."""
