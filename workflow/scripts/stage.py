from rkhs_langevin.pipeline.stages.task import run_job

run_job(snakemake)
