"""The self-test that is copied to an NVIDIA machine. It needs only Python, torch and NumPy there."""
