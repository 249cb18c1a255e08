"""The fast path: a linear model in coordinates z in which its Laplace approximation is standard normal.

The change is folded into the features once, so that a step multiplies by nothing else. And since all is then of order
one, trajectories can run in float32. The accept test still decides as the run's own precision would.
"""
