"""The client, under the name that `openenv push` requires at the root of a Space."""

from floodgate.server import FloodGateClient

__all__ = ["FloodGateClient"]
