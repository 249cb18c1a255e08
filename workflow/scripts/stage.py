from rkhs_langevin.stages.task import run_job

run_job(snakemake)
