from rkhs_langevin.scaffold import rules_file

# With --configfile, only that file's experiments run.
if not workflow.overwrite_configfiles:

    configfile: "config/config.yaml"


include: rules_file()


rule all:
    default_target: True
    input:
        rules.report.input,
