"""Adapters for the frameworks that run a model file. Each module imports its own, so only one is ever imported."""
