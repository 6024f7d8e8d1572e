"""The inner loops compiled by Numba. Importing any module here imports Numba, so that is done only on demand."""
