"""The `rkhs-langevin` command. The heavy imports wait until a command needs them."""

import argparse
import io
import sys
from pathlib import Path
from typing import NoReturn, get_origin

from typing_extensions import override

from rkhs_langevin._version import __version__
from rkhs_langevin.errors import DivergenceError, InputError
from rkhs_langevin.pipeline.sections.dataset import LEARNING_TASKS
from rkhs_langevin.tables.options import ReadOptions, checked_options, option

# A CSV file under one of these names would not open.
UNWRITTEN_FORMATS = (".xls", ".xlsm", ".xlsb", ".ods", ".json", ".feather", ".nc", ".gz", ".zip")

# Exit statuses, as shells and argparse use them.
EXIT_FAILED = 1
EXIT_MISUSED = 2
EXIT_INTERRUPTED = 130


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit status. A failure that the user can mend is one line, with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a column's name may not fit the console's encoding
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (InputError, DivergenceError, OSError, MemoryError) as error:
        message = " ".join(str(error).splitlines())
        print(f"error: {message or 'out of memory'}", file=sys.stderr)  # a MemoryError may have no message
        return EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return 0


class _Parser(argparse.ArgumentParser):
    @override
    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_MISUSED, f"error: {message}; see {self.prog} --help\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="rkhs-langevin", description="Robust kernel learning with honest uncertainty.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _define_init(commands.add_parser("init", help="write a Snakefile and config that are ready to run"))
    _define_fit(commands.add_parser("fit", help="learn a column of a table from the others"))
    _define_predict(commands.add_parser("predict", help="predict each row of a table"))
    return parser


def _define_init(init: argparse.ArgumentParser) -> None:
    init.add_argument("folder", type=Path, metavar="DIR")
    init.set_defaults(run=_init)


def _define_fit(fit: argparse.ArgumentParser) -> None:
    fit.add_argument("table", type=Path, metavar="TABLE", help="CSV, TSV, Parquet or xlsx")
    fit.add_argument(
        "--target", required=True, metavar="COLUMN", help="its name; without a header, its position from 1"
    )
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.nc")
    fit.add_argument("--task", choices=LEARNING_TASKS, help="by default the target tells")
    fit.add_argument("--seed", type=int, default=0)
    fit.add_argument(
        "--holdout", type=float, default=0.2, metavar="SHARE", help="rows on which the error is measured (%(default)s)"
    )
    split = fit.add_mutually_exclusive_group()
    split.add_argument("--group", metavar="COLUMN", help="hold out whole groups; this column is then no feature")
    split.add_argument("--time", metavar="COLUMN", help="hold out the latest rows")
    fit.add_argument("--report", type=Path, metavar="REPORT.html")
    fit.add_argument(
        "--suspects", type=Path, metavar="ROWS.csv", help="write the suspect rows, with their source lines"
    )
    _define_shared_options(fit)
    fit.set_defaults(run=_fit)


def _define_predict(predict: argparse.ArgumentParser) -> None:
    predict.add_argument("model", type=Path, metavar="MODEL.nc")
    predict.add_argument("table", type=Path, metavar="TABLE")
    predict.add_argument(
        "-o", "--output", type=Path, required=True, metavar="PREDICTIONS.csv", help="or .tsv, .xlsx, .parquet"
    )
    predict.add_argument("--level", type=float, default=0.9, help="of the intervals (%(default)s)")
    _define_shared_options(predict)
    predict.set_defaults(run=_predict)


def _define_shared_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--device", help="cuda or cuda:N, to run the large products on a GPU; needs torch")
    reading = command.add_argument_group("reading the table", "Needed only where a message asks for one.")
    for name, field in ReadOptions.model_fields.items():
        takes_a_list = get_origin(field.annotation) is list
        reading.add_argument(
            option(name),
            help=field.description,
            default=argparse.SUPPRESS,
            nargs="+" if takes_a_list else None,
            action="extend" if takes_a_list else "store",
        )


def _init(arguments: argparse.Namespace) -> None:
    from rkhs_langevin.scaffold import create_project

    create_project(arguments.folder)
    print(f"Created {arguments.folder}. Run `snakemake --cores 2` there, then open reports/index.html.")


def _fit(arguments: argparse.Namespace) -> None:
    _check_outputs(inputs=[arguments.table], outputs=[arguments.output, arguments.report, arguments.suspects])
    _check_table_name(arguments.suspects)
    if not (0 <= arguments.holdout < 1 and 0 <= arguments.seed < 2**32):
        raise InputError("--holdout must be at least 0 and under 1, and --seed at least 0 and under 2³²")
    from rkhs_langevin.pipeline.fitting import fit_table
    from rkhs_langevin.pipeline.training_table import FitRequest
    from rkhs_langevin.report.automatic import summary_lines
    from rkhs_langevin.tables.spreadsheet import write_table

    request = FitRequest(
        table=arguments.table,
        target=arguments.target.strip(),
        options=_read_options(arguments),
        task=arguments.task,
        seed=arguments.seed,
        held_out_share=arguments.holdout,
        group=arguments.group,
        time=arguments.time,
        device=arguments.device,
    )
    summary, suspects = fit_table(request, arguments.output)
    print(*summary_lines(dict(summary)), sep="\n")
    if arguments.suspects:
        write_table(suspects, arguments.suspects)
    if arguments.report:
        _write_report(arguments.output, title=arguments.table.name, path=arguments.report)


def _write_report(model_file: Path, title: str, path: Path) -> None:
    """The page of an automatic experiment that has one run, and so sweeps nothing."""
    from rkhs_langevin.report.automatic import automatic_page
    from rkhs_langevin.report.page import write_page
    from rkhs_langevin.storage.netcdf import load

    files = {"fit": load(model_file)}
    write_page(automatic_page(title, description="", runs=[({}, files)]), path)


def _predict(arguments: argparse.Namespace) -> None:
    _check_outputs(inputs=[arguments.table, arguments.model], outputs=[arguments.output])
    _check_table_name(arguments.output)
    from rkhs_langevin.pipeline.predicting import predict_table
    from rkhs_langevin.tables.spreadsheet import write_table

    predictions, notes = predict_table(
        arguments.model, arguments.table, _read_options(arguments), level=arguments.level, device=arguments.device
    )
    write_table(predictions, arguments.output)
    print(*notes, f"Wrote {len(predictions):,} predictions to {arguments.output}.", sep="\n")


def _read_options(arguments: argparse.Namespace) -> ReadOptions:
    given = {name: value for name, value in vars(arguments).items() if name in ReadOptions.model_fields}
    return checked_options(given)


def _check_table_name(path: Path | None) -> None:
    if path and path.suffix.lower() in UNWRITTEN_FORMATS:
        raise InputError(f"{path}: tables are written as .csv, .tsv, .xlsx or .parquet, and not as {path.suffix}")


def _check_outputs(inputs: list[Path], outputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken or path.is_dir():
            raise InputError(f"{path} is a folder, an input or another output, so it cannot be written")
        taken.add(path.resolve())
