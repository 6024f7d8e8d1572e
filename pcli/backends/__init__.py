"""The inner loops, once for each of numpy, Numba and CUDA."""
