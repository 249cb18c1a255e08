use rule make_dataset as sample_reference with:
    wildcard_constraints:
        job=plan.pattern("reference"),


use rule make_dataset as measure_run with:
    wildcard_constraints:
        job=plan.pattern("measure"),


rule measure:
    input:
        plan.outputs("measure"),
