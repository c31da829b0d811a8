"""The flood LP without Pyomo: its compiled form, working sets and warm starts."""
