"""What every command shares: batches, workers, tables and the exit status."""
