"""Adapters for the frameworks that run a model file. A worker imports only the framework that it needs."""
