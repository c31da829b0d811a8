"""Plots of tasks, episodes and boards. Each function returns a Matplotlib figure."""

from sim.extras import needs_extra

with needs_extra("plot"):
    from floodgate.plots.figures import board, episode, forecast, hydrographs, network, regrets, save

__all__ = ["board", "episode", "forecast", "hydrographs", "network", "regrets", "save"]
