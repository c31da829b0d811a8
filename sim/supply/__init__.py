"""Supply tasks: reservoirs that share water through seasons and a drought."""
