"""Runs one model for the front. It needs Python 3.8 or later, NumPy, and the model's framework."""
