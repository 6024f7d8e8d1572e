"""Circuits as arrays: variables, leaves, layers, properties and evaluation."""
