"""Learning circuits from tables: structures, and the training of their weights and leaves."""
