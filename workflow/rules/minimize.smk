use rule make_dataset as find_minima with:
    wildcard_constraints:
        job=plan.pattern("minimize"),


rule minimize:
    input:
        plan.outputs("minimize"),
