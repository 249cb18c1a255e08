"""The predictors of `models` as compiled kernels. Each has an array twin there: its test oracle and torch path."""
