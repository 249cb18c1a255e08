"""Targets with several basins: finding them, weighing them, and jumping between them."""
