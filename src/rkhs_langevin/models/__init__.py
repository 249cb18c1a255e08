"""Predictors, the models that join one to a loss, and the problem that adds the regulariser."""
