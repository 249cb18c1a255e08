from rkhs_langevin.pipeline.stages.runner import run_job

run_job(snakemake)
