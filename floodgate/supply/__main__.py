"""`python -m floodgate.supply`"""

from floodgate.supply.command import command

if __name__ == "__main__":
    command(prog_name="python -m floodgate.supply")
