"""A river in an engineer's terms: its dams, gauges and prices."""

from floodgate.basins.basin import Basin, load_basin, write_basin

__all__ = ["Basin", "load_basin", "write_basin"]
