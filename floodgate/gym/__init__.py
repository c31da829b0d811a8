"""Gymnasium environments. Importing this registers `FloodGate/Supply-v0` and `FloodGate/Flood-v0`."""

from sim.extras import needs_extra

with needs_extra("gym"):
    from gymnasium import register

register(
    "FloodGate/Supply-v0",
    entry_point="floodgate.gym.supply:SupplyEnv",
    vector_entry_point="floodgate.gym.supply_vector:make_vector",
)
register(
    "FloodGate/Flood-v0",
    entry_point="floodgate.gym.flood:FloodEnv",
    vector_entry_point="floodgate.gym.flood_vector:FloodVectorEnv",
)
