"""The control room: pages on which people play, watch, review and upload."""

from sim.extras import needs_extra

with needs_extra("server"):
    from floodgate.room.routes import add_room

__all__ = ["add_room"]
