"""The `rkhs-langevin` command. The heavy imports wait until a command needs them."""

import argparse
import sys
from pathlib import Path
from typing import Any, NoReturn, get_origin

from rkhs_langevin._version import __version__
from rkhs_langevin.errors import DivergenceError, InputError
from rkhs_langevin.tables.options import ReadOptions, checked_options, option

# A CSV file under one of these names would not open.
OTHER_FORMATS = (".xls", ".xlsm", ".xlsb", ".ods", ".json", ".feather", ".nc", ".gz", ".zip")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see {self.prog} --help\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="rkhs-langevin", description="Robust kernel learning with honest uncertainty.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="write a Snakefile and config that are ready to run")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.set_defaults(run=_init)

    fit = commands.add_parser("fit", help="learn a column of a table from the others")
    fit.add_argument("table", type=Path, metavar="TABLE", help="CSV, TSV, Parquet or xlsx")
    fit.add_argument(
        "--target", required=True, metavar="COLUMN", help="its name; without a header, its position from 1"
    )
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.nc")
    fit.add_argument("--task", choices=["regression", "classification", "counts"], help="by default the target tells")
    fit.add_argument("--seed", type=int, default=0)
    fit.add_argument(
        "--holdout", type=float, default=0.2, metavar="SHARE", help="rows on which the error is measured (0.2)"
    )
    by = fit.add_mutually_exclusive_group()
    by.add_argument("--group", metavar="COLUMN", help="hold out whole groups; this column is then no feature")
    by.add_argument("--time", metavar="COLUMN", help="hold out the latest rows")
    fit.add_argument("--report", type=Path, metavar="REPORT.html")
    fit.add_argument(
        "--suspects", type=Path, metavar="ROWS.csv", help="write the suspect rows, with their source lines"
    )
    fit.set_defaults(run=_fit)

    predict = commands.add_parser("predict", help="predict each row of a table")
    predict.add_argument("model", type=Path, metavar="MODEL.nc")
    predict.add_argument("table", type=Path, metavar="TABLE")
    predict.add_argument(
        "-o", "--output", type=Path, required=True, metavar="PREDICTIONS.csv", help="or .tsv, .xlsx, .parquet"
    )
    predict.add_argument("--level", type=float, default=0.9, help="of the intervals (0.9)")
    predict.set_defaults(run=_predict)

    for command in (fit, predict):
        command.add_argument("--device", help="cuda or cuda:N, to run the large products on a GPU; needs torch")
        group = command.add_argument_group("reading the table", "Needed only where a message asks for one.")
        for name, field in ReadOptions.model_fields.items():
            many: dict[str, Any] = {"nargs": "+", "action": "extend"} if get_origin(field.annotation) is list else {}
            group.add_argument(option(name), help=field.description, default=argparse.SUPPRESS, **many)
    return parser


def _read_options(arguments: argparse.Namespace) -> ReadOptions:
    given = {name: value for name, value in vars(arguments).items() if name in ReadOptions.model_fields}
    return checked_options(given)


def _check_table_name(path: Path | None) -> None:
    if path and path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"{path}: tables are written as .csv, .tsv, .xlsx or .parquet, and not as {path.suffix}")


def _check_outputs(inputs: list[Path], outputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken or path.is_dir():
            raise InputError(f"{path} is a folder, an input or another output, so it cannot be written")
        taken.add(path.resolve())


def _init(arguments: argparse.Namespace) -> None:
    from rkhs_langevin.scaffold import create_project

    create_project(arguments.folder)
    print(f"Created {arguments.folder}. Run `snakemake --cores 2` there, then open reports/index.html.")


def _fit(arguments: argparse.Namespace) -> None:
    _check_outputs([arguments.table], [arguments.output, arguments.report, arguments.suspects])
    _check_table_name(arguments.suspects)
    if not (0 <= arguments.holdout < 1 and 0 <= arguments.seed < 2**32):
        raise InputError("--holdout must be at least 0 and under 1, and --seed at least 0 and under 2³²")
    from rkhs_langevin.pipeline.fitting import FitRequest, fit_table
    from rkhs_langevin.report.automatic import automatic_page, summary_lines
    from rkhs_langevin.report.page import write_page
    from rkhs_langevin.storage.netcdf import load
    from rkhs_langevin.tables.spreadsheet import write_table

    choices = arguments.task, arguments.seed, arguments.holdout, arguments.group, arguments.time, arguments.device
    summary, suspects = fit_table(
        FitRequest(arguments.table, arguments.target.strip(), _read_options(arguments), *choices), arguments.output
    )
    print(*summary_lines(summary), sep="\n")
    if arguments.suspects:
        write_table(suspects, arguments.suspects)
    if arguments.report:
        write_page(automatic_page(arguments.table.name, "", [({}, {"fit": load(arguments.output)})]), arguments.report)


def _predict(arguments: argparse.Namespace) -> None:
    _check_outputs([arguments.table, arguments.model], [arguments.output])
    _check_table_name(arguments.output)
    from rkhs_langevin.pipeline.predicting import predict_table
    from rkhs_langevin.tables.spreadsheet import write_table

    predictions, notes = predict_table(
        arguments.model, arguments.table, _read_options(arguments), arguments.level, arguments.device
    )
    write_table(predictions, arguments.output)
    print(*notes, f"Wrote {len(predictions):,} predictions to {arguments.output}.", sep="\n")


def main(argv: list[str] | None = None) -> int:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (InputError, DivergenceError, OSError, MemoryError) as error:
        print(f"error: {' '.join(str(error).splitlines()) or 'out of memory'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
