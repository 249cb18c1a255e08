name: rkhs-langevin
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  # conda-forge has no Snakemake, so pip installs it with the library and its other needs.
  - pip:
      - --editable .
