"""`openenv push` requires this file at the root of a Space. `make space` puts it there."""
