"""Circuits in, numbers or tables out: the atlas's Table 2, expectations, sampling and MAP."""
