"""`sample`, `minimize`, the algorithms behind them, and the one meaning of "converged"."""
