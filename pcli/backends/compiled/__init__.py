"""Kernels that Numba compiles for the CPU. `device.py` and `training.py` are the ways in.

All stand on `jit` (compiling and caching), `elementary` (exp and log), and `lanes` and `memory` (rows in vectors).
For evaluation, `tape` orders a plan, `evaluation` and `groups` play it in `wide` numbers, and `paths` serves
deterministic circuits. The files `training_*`, `walk` and `quadrature` are twins of the array code in `backends/`.
"""
