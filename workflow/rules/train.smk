use rule make_dataset as run_chains with:
    wildcard_constraints:
        job=plan.pattern("train"),


use rule make_dataset as merge_chains with:
    wildcard_constraints:
        job=plan.pattern("merge"),


use rule make_dataset as fit_table with:
    wildcard_constraints:
        job=plan.pattern("fit"),


rule train:
    input:
        plan.outputs("train", "merge", "fit"),
