from oracle.solve import command

__all__ = ["command"]
