"""CSV files in which text stays text when a spreadsheet opens them."""

import pandas as pd

from rkhs_langevin.files import PathLike, replacing


def _inert(text: pd.Series) -> pd.Series:
    """An apostrophe goes before whatever would run as a formula. Plain numbers are left alone."""
    runs = text.str.match(r"\s*[=+\-@]|[\t\r]") & ~text.str.fullmatch(r"[+-]?\d*\.?\d+")
    return text.mask(runs, "'" + text)


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    safe = frame.apply(lambda column: column if column.dtype.kind in "iufbM" else _inert(column.astype("str")))
    with replacing(path) as partial:
        safe.to_csv(partial, index=False, header=list(_inert(pd.Series(frame.columns, dtype="str"))))
