"""Ragged arrays and signed logarithms. Nothing here knows of circuits."""
