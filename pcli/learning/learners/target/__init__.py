"""`learn --target`: boosted trees learn the target, and a mixture with trees in its components learns to copy them."""
