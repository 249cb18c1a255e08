# Used unless --workflow-profile names another.
rerun-incomplete: true  # a job that was killed starts again, from its checkpoint
