"""What tells one run from another, so that a checkpoint serves only the run that wrote it."""
