"""The config as it was typed.

Snakemake reads YAML by its 1.1 rules, under which `1.10` is 1.1, `007` is 7 and `no` is False, and it lets the
last of a doubled key win. So the files are read again with every scalar as text, for config.py to convert.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from snakemake.common import parse_key_value_arg
from snakemake.common.configfile import load_configfile
from snakemake.utils import update_config

from rkhs_langevin.errors import InputError
from rkhs_langevin.pipeline.config import DatasetConfig

NULL = "tag:yaml.org,2002:null"
MERGE = "tag:yaml.org,2002:merge"
TEXT = "tag:yaml.org,2002:str"
# In these lists, as in `missing: [NULL]`, even a spelling of null is a word.
WORD_LISTS = [name for name, field in DatasetConfig.model_fields.items() if field.annotation == list[str]]


class TextLoader(yaml.SafeLoader):
    """Infers no type but null, and refuses a doubled key."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = super().resolve(kind, value, implicit)
        return TEXT if kind is yaml.ScalarNode and tag not in (NULL, MERGE) else tag

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Before merges are made, since a key may override one that `<<` brings in."""
        mapping = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, value in mapping.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == MERGE:
                continue
            line = key.start_mark.line + 1
            if key.value in lines:
                raise InputError(
                    f"line {line}: the key {key.value!r} is doubled; it is also on line {lines[key.value]}"
                )
            lines[key.value] = line
            key.tag = TEXT
            if key.value in WORD_LISTS and isinstance(value, yaml.SequenceNode):
                for word in value.value:
                    word.tag = TEXT
        return mapping


def parse(text: str, source: str) -> Any:
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON is YAML, but for its tabs
    try:
        return yaml.load(text, TextLoader)
    except InputError as error:
        raise InputError(f"{source}, {error}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not plain YAML: {error}") from None


def as_typed(config: dict[Any, Any], workflow: Any) -> dict[Any, Any]:
    """`config` from the same files and --config entries, merged in Snakemake's order, with nothing respelled."""
    settings = workflow.config_settings
    from_snakefile = workflow.configfiles[len(settings.configfiles) :]
    layers = []
    for file in (*from_snakefile, *settings.configfiles):
        path = Path(file)
        if not path.exists():  # a `workdir:` directive has followed the `configfile:`
            path = Path(workflow.workdir_init, file)
        if path.is_file():  # a pipe cannot be read twice
            layers.append(_file_layer(path))
    layers.append((settings.config, _command_line(settings.config, settings.config_args)))
    by_snakemake: dict[Any, Any] = {}
    typed: dict[Any, Any] = {}
    for snakemakes_layer, typed_layer in layers:
        update_config(by_snakemake, snakemakes_layer)
        update_config(typed, typed_layer)
    return _with_edits(typed, by_snakemake, config)


def _file_layer(path: Path) -> tuple[Any, Any]:
    """As Snakemake reads it, and as typed."""
    by_snakemake = load_configfile(path)
    typed = parse(path.read_text(encoding="utf-8"), str(path))
    if "__use_yte__" in typed:  # a template, whose values Python computes
        return by_snakemake, by_snakemake
    return by_snakemake, typed


def _command_line(by_snakemake: dict[str, Any], entries: Iterable[str]) -> dict[str, Any]:
    typed: dict[str, Any] = {}
    for entry in entries:
        key, text = parse_key_value_arg(entry, errmsg="--config takes key=value")
        is_mapping = isinstance(by_snakemake[key], dict)
        update_config(typed, {key: parse(text, f"--config {key}") if is_mapping else by_snakemake[key]})
    return typed


def _with_edits(typed: Any, before: Any, after: Any) -> Any:
    """`typed`, with the changes from `before` to `after`: a Snakefile may edit its config in Python."""
    if after == before:
        return typed
    if not all(isinstance(version, dict) for version in (typed, before, after)):
        return after
    edited = {}
    unmatched = dict(after)
    for key in typed:
        respelled = key if key in before else yaml.safe_load(key)
        if respelled in after:
            edited[key] = _with_edits(typed[key], before.get(respelled), after[respelled])
            unmatched.pop(respelled, None)
    update_config(edited, unmatched)
    return edited
