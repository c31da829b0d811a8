"""Models play here, through Inspect AI (the extra `eval`)."""
