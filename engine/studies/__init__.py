"""Published experiments, run again. A study is a recipe for the engine, not a second pipeline."""
