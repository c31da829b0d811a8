"""From what was measured, at any interval, to a record on even steps, with a report of how."""
