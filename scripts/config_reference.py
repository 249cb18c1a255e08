"""Prints config/README.md, with each key's default and meaning taken from the config's own model."""

import json

from rkhs_langevin.pipeline.config import RunConfig, StudiesConfig
from rkhs_langevin.pipeline.config_checks import choices

INTRODUCTION = """# Config reference

<!-- Made by scripts/config_reference.py from config.py and sections/ in src/rkhs_langevin/pipeline. -->

A config has `experiments`, `studies`, or both. Every key below is optional.

```yaml
experiments:
  my_experiment:
    description: Shown in the report.
    spectrum: {family: matern, n_modes: 64}
    dataset: {kind: diabetes}
    model: {loss: student_t, scale: 0.6, lam: [1e-3, 1e-2]}
    train: {algorithm: [gld, svrg], thin: 100}
studies:
  run: [dimension_free]
```

- A list of values is a sweep, and several lists give every combination. Keys whose default is a list are not swept.
- `--configfile mine.yaml` replaces config.yaml, so only its experiments run. Put targets before that flag.
- An unknown key, a doubled key or a bad value stops the run before any job.
- A name stays as typed, so `1.10`, `007` and `no` need no quotes. A column named `null` does.
- A keyword may be in any letter case, such as `RBF`.
- An experiment with nothing but `dataset: {file: ..., target: ...}` is [automatic](../docs/tables.md).
- A table's regression target is standardised, so `scale`, `lam` and `beta` apply in those units.
- With a negative log-likelihood as the loss, the default β gives the Bayesian posterior. The squared loss with noise
  variance s² needs β = rows / s².
"""


def default_of(key, field):
    if key == "run":  # the list of studies, which its values already show
        return "all"
    if field.default is None:
        return ""
    return json.dumps(field.default).replace('"', "")


def meaning_of(field):
    values = ", ".join(f"`{value}`" for value in choices(field.annotation))
    return f"{field.description} Values: {values}." if values else field.description


def table(section):
    rows = ["| key | default | meaning |", "|---|---|---|"]
    for key, field in section.model_fields.items():
        rows.append(f"| `{key}` | {default_of(key, field)} | {meaning_of(field)} |")
    return "\n".join(rows)


def main():
    sections = {name: field.annotation for name, field in RunConfig.model_fields.items() if name != "description"}
    sections["studies"] = StudiesConfig
    print(INTRODUCTION)
    print("\n\n".join(f"## {name}\n\n{table(section)}" for name, section in sections.items()))


if __name__ == "__main__":
    main()
