"""Compiled loops, SIMD tiles and the thread pool."""
