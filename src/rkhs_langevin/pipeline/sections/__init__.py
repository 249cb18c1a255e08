"""The sections of an experiment: their keys, defaults and meanings. config/README.md is generated from them.

Each has a file of its own, since a stage reruns after an edit to anything that it imports.
"""
