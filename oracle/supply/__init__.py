"""The hindsight bound of a supply task."""
