"""Adapters for archives made for AWS's TensorFlow and PyTorch containers, whose inputs and outputs are HTTP bodies."""
