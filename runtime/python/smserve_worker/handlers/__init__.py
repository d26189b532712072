"""Adapters for archives made for AWS's TensorFlow and PyTorch containers, which take and give HTTP bodies."""
