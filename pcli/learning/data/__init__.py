"""Tables to learn from: their rows in shuffled pages, and what is measured of their columns."""
