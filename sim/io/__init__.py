"""How bytes become values, and back: files, JSON documents and tables."""
