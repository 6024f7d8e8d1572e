"""The parts of the decision diagram's learner: its levels, how they grow and are counted, and their circuit."""
