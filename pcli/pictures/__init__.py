"""Circuits as pictures: plots of their marginals, and drawings of their graphs."""
