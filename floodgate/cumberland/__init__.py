"""How the shipped Cumberland files are made: the reconstructed record, the fitted basin and the v1 sets."""
