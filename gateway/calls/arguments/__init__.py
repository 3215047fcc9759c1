"""Arguments from a model: repaired where that is unambiguous, then validated."""
