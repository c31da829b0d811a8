"""Looking at a task and at what was done on it."""
