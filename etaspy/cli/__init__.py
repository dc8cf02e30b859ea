"""The ``etaspy`` command. It imports nothing heavy until the arguments have been read."""

import re
import shlex
from collections.abc import Sequence

from _fieldquake.command import run_command
from etaspy.cli.parser import build_parser as build_parser

# Arguments whose options are not just their names with dashes.
_SPECIAL_OPTIONS = {
    "dayfirst=True": "--dayfirst",
    "dayfirst=False": "--no-dayfirst",
    "clean=False": "--no-clean",
    "completeness=None": "--completeness constant",
    "around=(lon, lat)": "--around LON LAT",
    "link_functions": "--settings",
    "give a region": "choose it with --polygon, --around, or --lon and --lat",
    "max_events": "--max-events",
    "fit with Spatiotemporal_ETAS": "fit with --space",
}
_COLUMNS = re.compile(r"columns=\{(.*?)\}")
_COLUMN = re.compile(r"'(\w+)': (?:'(.*?)'|(\d+))")
_KEYWORD = re.compile(
    r"\b(columns|date_format|timezone|time_unit|origin|encoding|sheet|completeness|around|radius)"
    r"=(?:'(.*?)')?"
)


def _columns_option(mapping: re.Match[str]) -> str:
    pairs = [f"{role}={name or position}" for role, name, position in _COLUMN.findall(mapping[1])]
    return shlex.join(["--columns", *pairs])


def _keyword_option(keyword: re.Match[str]) -> str:
    option = "--" + keyword[1].replace("_", "-")
    return shlex.join([option, keyword[2]]) if keyword[2] else option


def one_line(message: object) -> str:
    """Word a library message for the terminal, with keyword arguments as options."""
    text = str(message)
    for argument, option in _SPECIAL_OPTIONS.items():
        text = text.replace(argument, option)
    text = _COLUMNS.sub(_columns_option, text)
    text = _KEYWORD.sub(_keyword_option, text)
    return " ".join(text.split())


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = build_parser().parse_args(argv)

    def run(notes: list[str]) -> None:
        from etaspy.cli import commands

        commands.run(options, notes)

    return run_command("etaspy", run, one_line, warning_label="note")
