"""Plain loops, their compilation and the thread pool. Only this package imports Numba."""
