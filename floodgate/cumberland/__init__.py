"""The recipes of the sets on the Cumberland, which `python -m floodgate.cumberland` follows."""
