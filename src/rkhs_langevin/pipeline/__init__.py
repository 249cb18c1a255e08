"""From a config or a command to jobs, and what each job runs.

A config passes through `config_files` (its text), `sweeps` (its runs, each a `config.RunConfig`) and `plan` (its
jobs), and each job runs one of the `stages`. The commands `fit` and `predict` run `fitting` and `predicting`.
"""
