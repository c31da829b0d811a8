"""Tables as people save them: their headers, numbers, units and times."""
