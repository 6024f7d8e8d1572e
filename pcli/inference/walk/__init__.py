"""The pair walk (the atlas's Algorithm 1), behind products, the determinism check and every two-circuit query."""
