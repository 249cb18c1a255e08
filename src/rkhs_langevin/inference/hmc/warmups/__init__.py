"""The warm-ups, which alone change a run's tuning. Each hands over to the next only if the target needs it.

`opening` finds a minimum and any other basins. `settling` then tunes the cheap move, or `gradient_free` tunes pCN. If
the draws show trouble, `reshaping` or `patient` takes over.
"""
