"""The shipped basin: the reconstruction of its 2025 floods, and the sample set made from it."""
