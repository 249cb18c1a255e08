# snakemake --profile profiles/slurm; it needs the `slurm` extra.
# Each job's memory, time, threads and GPU are estimated from its size; override them with --set-resources.
executor: slurm
jobs: 100
cores: 1024  # in all, so that the submitting host's size does not cap a job's threads
latency-wait: 60
retries: 2  # a job that ran out of time continues from its checkpoint
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
