"""The shipped basin: its figures, and the reconstruction of its 2025 floods."""
