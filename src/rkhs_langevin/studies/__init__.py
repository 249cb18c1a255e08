"""The papers' claims, a study to a file. Each has `run(lab)`; its docstring gives its title and method."""
