"""The workflow's stages. Each module has a `run(task)` that reads its inputs and writes its output."""
