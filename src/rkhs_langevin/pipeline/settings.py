"""What the plan tells a stage. Both kinds of dictionary travel through Snakemake, so they hold only plain data."""

from typing import TypedDict

SectionValues = dict[str, object]  # a section of the config, which the stage validates again


class RunEntry(TypedDict):
    """One run, as its experiment's page lists it."""

    swept: dict[str, object]  # the value of each swept key, by "section.key"
    files: dict[str, str]  # the results that the page shows, by their kind


class JobSettings(TypedDict, total=False):
    """A job has only the keys that it uses, since a change to one reruns it. Its result stores them as `config`."""

    dataset: SectionValues
    spectrum: SectionValues
    model: SectionValues
    train: SectionValues
    minimize: SectionValues
    reference: SectionValues

    dimension: int  # of a spectrum that needs no dataset
    chains: list[int]  # of one part of a split run: its first chain, and the one after its last
    scheme: str  # that made the chains to be measured

    # A study
    study: str
    effort: float
    seed: int
    schemes: list[str]
    problem: str  # the name of an experiment

    # A page
    name: str
    description: str
    runs: list[RunEntry]

    # The index, by experiment
    results: dict[str, list[str]]
    descriptions: dict[str, str]


class JobInputs(TypedDict, total=False):
    """The paths of the files that a job reads."""

    # The user's files
    table: str
    kernel_code: list[str]
    model_code: list[str]
    scheme_code: list[str]
    manifest: str  # their digests, which the rules add

    # Results of earlier jobs
    dataset: str
    spectrum: str
    train: str
    minimum: str
    reference: str
    parts: list[str]  # of a split run
    files: list[str]  # that a page shows
    results: list[str]  # of every run, for the index
    studies: list[str]
