from scoring.grade import command

__all__ = ["command"]
