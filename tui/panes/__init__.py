"""The tabs under the leaderboard. Each gets its views from the engine, and only while it is visible."""
