"""The self-test that travels to an NVIDIA machine. It needs only Python, torch and NumPy there."""
