"""Plain NumPy versions of the methods, and the pictures, for the Foundations chapters."""
