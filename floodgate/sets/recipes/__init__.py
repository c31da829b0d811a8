"""One module for each named set, holding its `RECIPE`, and beside it the set's pins, as JSON."""
