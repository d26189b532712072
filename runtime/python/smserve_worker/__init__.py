"""Runs one Python model for the front process. It needs only NumPy, and Python 3.8 or later."""
