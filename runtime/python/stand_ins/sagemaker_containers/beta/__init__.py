"""The parent of ``framework``."""
