use rule make_dataset as write_page with:
    output:
        report("reports/{job}.html", category="Pages"),
        report(
            directory("reports/figures/{job}"),
            patterns=["{figure}.pdf"],
            category="Figures",
            subcategory="{job}",
        ),
    wildcard_constraints:
        job=plan.pattern("page"),


use rule make_dataset as write_index with:
    output:
        report("reports/index.html", category="Pages"),
        report("reports/claims.csv", category="Pages"),
    log:
        "logs/index.log",


rule report:
    input:
        "reports/index.html",
        expand("reports/{job}.html", job=plan.names("page")),
