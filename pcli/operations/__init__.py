"""The atlas's Table 1: circuits in, a circuit out."""
