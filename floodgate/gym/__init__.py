"""Gymnasium environments. Importing this registers `FloodGate/Supply-v0` and `FloodGate/Flood-v0`."""

try:
    from gymnasium import register
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("floodgate.gym needs Gymnasium: pip install 'floodgate-bench[gym]'") from error

register(
    "FloodGate/Supply-v0",
    entry_point="floodgate.gym.supply:SupplyEnv",
    vector_entry_point="floodgate.gym.supply_vector:SupplyVectorEnv",
)
register("FloodGate/Flood-v0", entry_point="floodgate.gym.flood:FloodEnv")
