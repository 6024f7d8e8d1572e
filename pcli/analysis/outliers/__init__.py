"""Odd rows: how odd each is, how often the model's own rows are as odd, and which cell is to blame."""
