"""The sections of an experiment: their keys, defaults and meanings. config/README.md is generated from them.

They are kept in separate files, since a stage reruns after an edit to anything that it imports.
"""
