"""Changes of coordinates that bring a hard target nearer to a Gaussian. Any of them leaves the draws exact."""
