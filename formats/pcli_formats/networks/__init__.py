"""Bayesian networks, Markov networks and CNFs, as tables and clauses. docs/other-formats.md says how each is read."""
