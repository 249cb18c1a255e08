use rule make_dataset as make_spectrum with:
    wildcard_constraints:
        job=plan.pattern("spectrum"),


rule spectra:
    input:
        plan.outputs("spectrum"),
