"""The config as it was typed.

Snakemake reads YAML by its 1.1 rules, under which `1.10` is 1.1, `007` is 7 and `no` is False, and it lets the
last of a doubled key win. So the files are read again with every scalar as text, for the sections to convert.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import yaml
from snakemake.common import parse_key_value_arg
from snakemake.common.configfile import load_configfile
from snakemake.utils import update_config
from typing_extensions import override

from rkhs_langevin.errors import InputError
from rkhs_langevin.pipeline.sections.dataset import DatasetConfig

if TYPE_CHECKING:
    from snakemake.workflow import Workflow

NULL_TAG = "tag:yaml.org,2002:null"
MERGE_TAG = "tag:yaml.org,2002:merge"
TEXT_TAG = "tag:yaml.org,2002:str"
# In these lists, as in `missing: [NULL]`, even a spelling of null is a word.
WORD_LISTS = [name for name, field in DatasetConfig.model_fields.items() if field.annotation == list[str]]

RawConfig = dict[str, object]


class _Layer(NamedTuple):
    """One source of the config, read both ways."""

    by_snakemake: RawConfig
    typed: RawConfig


def as_typed(config: RawConfig, workflow: "Workflow") -> RawConfig:
    """`config` from the same files and --config entries, merged in Snakemake's order, with nothing respelled."""
    settings = workflow.config_settings
    layers = [_file_layer(path) for path in _config_paths(workflow)]
    layers.append(_command_line_layer(settings.config, settings.config_args))
    merged = _Layer({}, {})
    for layer in layers:
        update_config(merged.by_snakemake, layer.by_snakemake)
        update_config(merged.typed, layer.typed)
    return cast(RawConfig, _with_edits(merged.typed, before=merged.by_snakemake, after=config))


def _config_paths(workflow: "Workflow") -> list[Path]:
    """The Snakefile's own config files, then the command line's, which override them."""
    from_command_line = workflow.config_settings.configfiles
    from_snakefile = workflow.configfiles[len(from_command_line) :]
    paths = []
    for file in (*from_snakefile, *from_command_line):
        path = Path(file)
        if not path.exists():  # a `workdir:` directive has followed the `configfile:`
            path = Path(workflow.workdir_init, file)
        if path.is_file():  # a pipe cannot be read twice
            paths.append(path)
    return paths


def _file_layer(path: Path) -> _Layer:
    by_snakemake = load_configfile(path)
    typed = _parse(path.read_text(encoding="utf-8"), source=str(path))
    if "__use_yte__" in typed:  # a template, whose values Python computes
        return _Layer(by_snakemake, by_snakemake)
    return _Layer(by_snakemake, typed)


def _command_line_layer(by_snakemake: RawConfig, entries: Iterable[str]) -> _Layer:
    typed: RawConfig = {}
    for entry in entries:
        key, text = parse_key_value_arg(entry, errmsg="--config takes key=value")
        value = by_snakemake[key]
        if isinstance(value, dict):
            value = _parse(text, source=f"--config {key}")
        update_config(typed, {key: value})
    return _Layer(by_snakemake, typed)


def _with_edits(typed: object, before: object, after: object) -> object:
    """`typed`, with the changes from `before` to `after`: a Snakefile may edit its config in Python."""
    if after == before:
        return typed
    if not (isinstance(typed, dict) and isinstance(before, dict) and isinstance(after, dict)):
        return after
    edited = {}
    added = dict(after)
    for key in typed:
        respelled = key if key in before else yaml.safe_load(key)
        if respelled in after:
            edited[key] = _with_edits(typed[key], before.get(respelled), after[respelled])
            added.pop(respelled, None)
    update_config(edited, added)
    return edited


def _parse(text: str, source: str) -> RawConfig:
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON is YAML, but for its tabs
    try:
        return yaml.load(text, _TextLoader)
    except InputError as error:
        raise InputError(f"{source}, {error}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not plain YAML: {error}") from None


class _TextLoader(yaml.SafeLoader):
    """Infers no type but null, and refuses a doubled key."""

    @override
    def resolve(self, kind: type[yaml.Node], value: str | None, implicit: bool | tuple[bool, bool]) -> str:
        tag = super().resolve(kind, value, implicit)
        if kind is yaml.ScalarNode and tag not in (NULL_TAG, MERGE_TAG):
            return TEXT_TAG
        return tag

    @override
    def compose_mapping_node(self, anchor: str | None) -> yaml.MappingNode:
        # This runs before merges are made, so a key may still override one that `<<` brings in.
        mapping = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, value in mapping.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == MERGE_TAG:
                continue
            line = key.start_mark.line + 1
            if key.value in lines:
                raise InputError(
                    f"line {line}: the key {key.value!r} is doubled; it is also on line {lines[key.value]}"
                )
            lines[key.value] = line
            key.tag = TEXT_TAG
            if key.value in WORD_LISTS and isinstance(value, yaml.SequenceNode):
                for word in value.value:
                    word.tag = TEXT_TAG
        return mapping
