"""The global minimiser."""
