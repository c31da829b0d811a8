"""Episodes over OpenEnv: the server's app, and a typed client for it."""

from sim.extras import needs_extra

with needs_extra("server"):
    from floodgate.server.app import create_app
    from floodgate.server.client import FloodGateClient
    from floodgate.server.messages import FloodGateAction, FloodGateObservation, FloodGateState

__all__ = ["FloodGateAction", "FloodGateClient", "FloodGateObservation", "FloodGateState", "create_app"]
