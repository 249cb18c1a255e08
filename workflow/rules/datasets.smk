# The other stages inherit this rule: the plan gives each job its own inputs, settings and resources.
rule make_dataset:
    input:
        unpack(planned_inputs),
    output:
        "data/derived/{job}.nc",
    log:
        "logs/{job}.log",
    wildcard_constraints:
        job=plan.pattern("dataset"),
    conda:
        "../../environment.yml"
    threads: planned("threads")
    resources:
        mem_mb=planned("mem_mb"),
        runtime=planned("runtime"),
        gpu=planned("gpu"),
        checkpoint_ms=planned("checkpoint_ms"),
    params:
        stage=planned("stage"),
        settings=planned("params"),
        code=planned("code"),
    script:
        "../scripts/stage.py"


rule datasets:
    input:
        plan.outputs("dataset"),
