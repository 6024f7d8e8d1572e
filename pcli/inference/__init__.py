"""The semirings and descents that run over a circuit, the pair walk, and the properties that they prove."""
