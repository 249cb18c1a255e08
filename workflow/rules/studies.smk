use rule make_dataset as run_study with:
    wildcard_constraints:
        job=plan.pattern("study"),


rule studies:
    input:
        plan.outputs("study"),
