"""The papers' claims, a study to a file. Each has `run(lab)`; its docstring is its title and method on the page.

The studies share `lab` (running chains), `problems`, `batch_errors`, `intervals` and `findings` (judging claims).
A function that checks a claim adds it to `found`, and returns what the study's charts need.
"""
