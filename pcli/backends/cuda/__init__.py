"""An NVIDIA GPU. The kernels are CUDA C++, and CuPy only compiles them, launches them and moves their arrays."""
