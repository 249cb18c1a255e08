"""The workflow's stages, which `job.StageName` lists, and what they share.

Each stage is a module with a `run(task)` that reads the task's inputs and writes its output. `runner` calls it.
"""
