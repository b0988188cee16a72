"""The functions of NumPy, and a few of SciPy."""
