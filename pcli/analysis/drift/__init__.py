"""How two tables differ: a module for each kind of finding, the tests that they share, and the models."""
