"""The best that could be done."""
