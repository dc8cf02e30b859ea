"""The options of each command."""

import argparse
from typing import NoReturn

# A default that is None here is the library's own, so that the two cannot differ.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Report a bad option in one line, without the usage."""
        self.exit(2, f"{self.prog}: error: {message}\n")


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading the catalogue").add_argument
    add("--columns", nargs="+", type=_assignment, metavar="ROLE=HEADING", help="as time=When")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="is 01/02/2024 in February?")
    add("--date-format", help="a strptime format")
    add("--timezone", help="of times that give none (default UTC)")
    add("--time-unit", help="of times that are numbers: days, seconds, unix, excel, ...")
    add("--origin", help="the date of time 0, for elapsed times")
    add("--encoding", help="default utf-8")
    add("--sheet", help="of a workbook")


def _add_selection(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("selecting events").add_argument
    add("--start", help="a date, or days for a catalogue without dates")
    add("--end", help="likewise, or 'now' (default: the last event); forecasts start here")
    add("--fit-start", help="events from --start to this time only trigger")
    add("--M0", "--m0", type=float, help="smallest magnitude (default: estimated)")
    add("--lon", nargs=2, type=float, metavar=("WEST", "EAST"))
    add("--lat", nargs=2, type=float, metavar=("SOUTH", "NORTH"))
    add("--depth", nargs=2, type=float, metavar=("TOP", "BOTTOM"), help="in km")
    add(
        "--polygon", nargs="+", metavar="LON LAT", help="its corners, or a GeoJSON, WKT or CSV file"
    )
    add("--around", nargs="+", metavar="CENTRE", help="'mainshock', its date, or LON LAT")
    add("--radius", type=float, metavar="KM", help="default: by the mainshock's magnitude")
    add("--keep-blasts", action="store_true", default=None, help="and other sources")


def _add_model(command: argparse.ArgumentParser, methods: list[str]) -> None:
    add = command.add_argument_group("the model").add_argument
    add("--space", action="store_true", help="model places too; events outside the region trigger")
    add("--kernel", choices=["local", "classic"], help="with --space (default local)")
    add("--background", choices=["adaptive", "uniform", "gaussian"], help="with --space")
    add("--method", choices=methods, help="default exact")
    add("--regime", help="continental, subduction, stable, oceanic, or a USGS code")
    add(
        "--completeness",
        choices=["auto", "helmstetter", "constant"],
        help="auto (default) allows for missed events, and raises an M0 that is too low",
    )
    add("--clean", action=argparse.BooleanOptionalAction, help="mend duplicates and the like")
    add("--delta-m", type=float, help="step of rounded magnitudes (default: found)")
    add("--settings", help="fit R's model, with priors from an ETAS.inlabru settings file")


def _add_limits(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("limits of a simulated catalogue").add_argument
    add("--Mmax", "--mmax", type=float, help="largest magnitude (default 10)")
    add("--max-events", type=int, help="the size at which it counts as a runaway")


def _add_fitting(command: argparse.ArgumentParser, file_help: str, methods: list[str]) -> None:
    command.add_argument("file", help=file_help)
    command.add_argument("--n-jobs", type=int, help="number of workers")
    _add_reading(command)
    _add_selection(command)
    _add_model(command, methods)


def _add_forecasting(command: argparse.ArgumentParser, methods: list[str]) -> None:
    _add_fitting(command, "a catalogue, or a saved fit", methods)
    add = command.add_argument_group("the forecast").add_argument
    add("--horizons", nargs="+", type=float, metavar="DAYS", help="default 1 7 30 365")
    add("--magnitudes", nargs="+", type=float, metavar="M", help="rows of the table")
    add("--mainshock", type=float, metavar="M", help="what 'larger' refers to (default: found)")
    add("--n-cat", type=int, help="simulated catalogues (default 10000, or fewer with --space)")
    add(
        "--cell",
        type=float,
        metavar="SIDE",
        help="of a map, in degrees or km (default: 100 across)",
    )
    _add_limits(command)


def _add_simulation(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", nargs="?", metavar="fit", help="a saved fit, for the parameters that are not given")
    for parameter in ("mu", "K", "alpha", "c", "p", "beta", "M0", "delta-m"):
        add(f"--{parameter}", type=float)
    add("--space", action="store_true", help="what follows a saved space-time fit, with places")
    add("--T1", type=float, default=0, help="start, in days (default 0)")
    add("--T2", type=float, required=True, help="end, in days")
    add("--impose", nargs=2, type=float, action="append", metavar=("DAY", "MAGNITUDE"))
    _add_limits(command)


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the ``etaspy`` command."""
    parser = _Parser(prog="etaspy", description="Fit, forecast and simulate ETAS models.")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, purpose: str, output: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        add = command.add_argument
        add("-o", "--output", required=name == "report", help=f"where to save {output}")
        add("--overwrite", action="store_true", help="replace the output if it exists")
        add("--seed", type=int, help="makes the result repeatable")
        return command

    bayesian = ["exact", "inlabru"]
    fit = add_command("fit", "Fit a catalogue and print the result.", "the fit")
    _add_fitting(fit, "a catalogue", [*bayesian, "mle"])
    forecast = add_command(
        "forecast",
        "Print the table of what is to come.",
        "the table as CSV. A name in .json gives the USGS's forecast.json. With --space, .png, "
        ".pdf or .svg gives the map of the first horizon and magnitude, and .dat pyCSEP's grid",
    )
    forecast.add_argument(
        "--catalogues",
        action="store_true",
        help="with --space, save the simulated events for pyCSEP",
    )
    _add_forecasting(forecast, [*bayesian, "mle"])
    _add_simulation(add_command("simulate", "Simulate a catalogue.", "the CSV (default: print it)"))
    report = add_command("report", "Write one HTML page, from forecast to evidence.", "the page")
    report.add_argument("--title", help="default: the file's name")
    _add_forecasting(report, bayesian)
    return parser
