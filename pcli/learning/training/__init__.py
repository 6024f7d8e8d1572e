"""Fits the weights and leaves of any circuit with positive weights, in float32, by EM and Adam."""
