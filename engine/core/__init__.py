"""The values and helpers that every other part of the engine builds on."""
