"""Turn measurements, taken at any interval, into a record on even steps and a report of how it was made."""
