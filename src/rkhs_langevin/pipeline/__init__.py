"""From a config or a command to jobs, and what each job runs."""
