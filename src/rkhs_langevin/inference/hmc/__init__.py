"""The exact sampler: its transition, metric, warm-up and tempering."""
