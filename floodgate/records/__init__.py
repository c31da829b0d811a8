"""The flows of a river: reading them, curating them, and fetching them from the agencies."""
