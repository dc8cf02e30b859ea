"""What each command does with its options."""

import zipfile
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import etaspy
from _fieldquake.files import atomic_path
from etaspy.arguments import PARAMETERS, window
from etaspy.cli.events import READING, REGION, SELECTION, Selected, given, select
from etaspy.forecasting.csep_files import check_geographic
from etaspy.forecasting.ensemble import usual_n_cat
from etaspy.forecasting.wording import doubts, published, region_in_words
from etaspy.inference.results import Fit

_MODEL = ("method", "regime", "completeness", "clean", "delta_m", "settings")
_SPACE = ("kernel", "background")
_SIMULATION = ("mainshock", "n_cat", "Mmax", "max_events", "seed", "n_jobs")
_TABLE = ("magnitudes", "horizons")
_NEEDED = (*PARAMETERS, "beta", "M0")
_IMAGES = (".png", ".pdf", ".svg")
_GRID = ".dat"  # the only ending under which pyCSEP reads it
_USGS = ".json"
_WITH_UNITS = {"x": "x_km", "y": "y_km"}
_BRU_MAX_ITER = 100  # R's tutorials use this; its default of 10 seldom converges


@dataclass(frozen=True)
class _Run:
    """A command's options, the scratch file for its output, and the notes shown so far."""

    options: Namespace
    output: Path | None
    notes: list[str]


def _is_saved_fit(path: str) -> bool:
    """A fit is a zip archive of arrays; a workbook is one of other files."""
    if not zipfile.is_zipfile(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".npy") for name in archive.namelist())
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _saved_fit(options: Namespace) -> Fit:
    fit = etaspy.load_fit(options.file)
    if options.space and fit.data.places is None:
        raise ValueError(f"{options.file} is a temporal fit; fit the catalogue with --space")
    return fit


def _load(options: Namespace) -> Fit:
    unused = list(given(options, *READING, *REGION, *SELECTION, *_MODEL, *_SPACE))
    if unused:
        raise ValueError(f"{_option(unused[0])} has no meaning for a saved fit; give the catalogue")
    return _saved_fit(options)


def _settings(path: str | None) -> dict[str, Any]:
    """Return the arguments of `Temporal_ETAS` that a settings file gives."""
    if path is None:
        return {}
    read = etaspy.create_input_list_temporal_noCatalogue(path)
    return {
        "link_functions": read.link_functions,
        "bru_opt": read.bru_opt_list,
        "coef_t": read.coef_t,
        "delta_t": read.delta_t,
        "N_max": read.Nmax,
    }


def _fit(options: Namespace, selected: Selected) -> Fit:
    data = (selected.from_M0, selected.M0, selected.T1, selected.T2)
    model = given(options, "delta_m")
    model["clean"] = options.clean is not False
    completeness = options.completeness or "auto"
    model["completeness"] = None if completeness == "constant" else completeness
    space = given(options, *_SPACE)
    if selected.region is not None:
        if options.settings or options.method == "inlabru":
            raise ValueError("--settings and --method inlabru are of R's model, which has no space")
        model |= space | {"region": selected.region}
    elif space:
        raise ValueError(f"{_option(next(iter(space)))} needs --space")
    if options.method == "mle":
        if options.settings or options.regime:
            raise ValueError("--settings and --regime choose priors, and --method mle has none")
        return etaspy.fit_mle(*data, **model)
    model |= given(options, "regime", "seed", "n_jobs")
    if selected.region is not None:
        return etaspy.Spatiotemporal_ETAS(*data, **model)
    model |= given(options, "method")
    model["bru_opt"] = {"bru_max_iter": _BRU_MAX_ITER}
    return etaspy.Temporal_ETAS(*data, **model | _settings(options.settings))


def _fit_or_load(run: _Run) -> tuple[Any, pd.DataFrame | None, list[str]]:
    """Return the fit, and for a catalogue its selected events and the notes on reading it."""
    if _is_saved_fit(run.options.file):
        return _load(run.options), None, []
    selected = select(run.options)
    notes = list(run.notes)  # the fit keeps its own
    return _fit(run.options, selected), selected.events, notes


def _fit_command(run: _Run) -> str:
    fit = _fit(run.options, select(run.options))
    if run.output:
        fit.save(run.output)
    return f"{fit}\n"


def _check_output(options: Namespace, suffix: str) -> None:
    """Refuse, before any fit, a file or an option that needs what the command will not have."""
    is_map = suffix in (*_IMAGES, _GRID)
    if options.cell is not None and not is_map:
        raise ValueError("--cell is that of a map; give -o a name in .png, .pdf, .svg or .dat")
    if options.catalogues and (is_map or suffix == _USGS or options.output is None):
        raise ValueError("--catalogues writes a CSV file; give -o a name in .csv")
    if is_map or options.catalogues:
        if not options.space and not _is_saved_fit(options.file):
            raise ValueError("a map, a grid and --catalogues need --space")
        options.space = True  # so that a saved fit must have places


def _check_for_csep(options: Namespace, fit: Fit, suffix: str) -> None:
    """Refuse, before any simulation, a file for pyCSEP that this fit cannot give."""
    if fit.data.places is not None and (options.catalogues or suffix == _GRID):
        check_geographic(fit.data.places.region)
    if options.catalogues and fit.data.origin is None:
        raise ValueError("pyCSEP needs dates, and the catalogue has only days; give --origin")


def _write_places(options: Namespace, fit: Fit, output: Path) -> None:
    """Write the map or the catalogues of the first horizon and the smallest magnitude."""
    simulation = given(options, *_SIMULATION)
    simulation.pop("mainshock", None)
    duration = min(options.horizons or [1])
    magnitude = min(options.magnitudes) if options.magnitudes else None
    if options.catalogues:
        simulation.setdefault("n_cat", usual_n_cat(fit, duration, fit.M0))
        listed = etaspy.forecast(fit, duration, **simulation)
        (listed if magnitude is None else listed.above(magnitude)).to_csep(output)
        return
    mapped = etaspy.forecast_map(fit, duration, magnitude, options.cell, **simulation)
    if output.suffix.lower() == _GRID:
        mapped.to_csep(output)
    else:
        from _fieldquake.figures import save_figure

        save_figure(mapped.plot(), output)


def _forecast_command(run: _Run) -> str:
    options = run.options
    suffix = Path(options.output or "").suffix.lower()
    _check_output(options, suffix)
    fit, events, _ = _fit_or_load(run)
    _check_for_csep(options, fit, suffix)
    simulation = given(options, *_SIMULATION)
    table = etaspy.forecast_table(fit, **given(options, *_TABLE), **simulation)
    if run.output and (options.catalogues or suffix in (*_IMAGES, _GRID)):
        _write_places(options, fit, run.output)
    elif run.output and suffix == _USGS:
        etaspy.write_usgs_forecast(fit, run.output, events=events, **simulation)
    elif run.output:
        table.to_csv(run.output, index=False)
    heading = f"Numbers of events after {fit.data.when(fit.data.T2)}, with their 95% range"
    if region := region_in_words(fit.data):
        heading += f"\nRegion: {region}"
    lines = [heading, published(table).to_string(index=False), *doubts(table)]
    return "\n".join(lines) + "\n"


def _drawn_from(fit: Fit, seed: int | None) -> dict[str, float]:
    """Return one draw of a saved fit's parameters, and its law of magnitudes."""
    theta = fit.parameter_sets(1, seed)
    law = fit.model.magnitude_law(theta)
    return {
        **dict(zip(PARAMETERS, theta[0], strict=False)),
        "beta": law.beta.item(),
        "M0": fit.M0,
        "delta_m": law.delta_m,
        # The simulator has no taper, and without one a generic fit would run away.
        "Mmax": min(law.corner, law.Mmax),
    }


def _temporal_catalogue(options: Namespace, fit: Fit | None) -> pd.DataFrame:
    model: dict[str, Any] = {} if fit is None else _drawn_from(fit, options.seed)
    model |= given(options, *_NEEDED, "delta_m", "Mmax", "T1", "T2", "max_events", "seed")
    missing = [f"--{name}" for name in _NEEDED if name not in model]
    if missing:
        raise ValueError(f"give a saved fit, or {' '.join(missing)}")
    theta = {name: model.pop(name) for name in PARAMETERS}
    return etaspy.generate_temporal_ETAS_synthetic(
        theta, model.pop("beta"), Ht=options.impose, format="df", **model
    )


def _placed_catalogue(options: Namespace, fit: Fit) -> pd.DataFrame:
    """Simulate what follows a space-time fit, on a clock that reads T1 at the fit's end."""
    unused = list(given(options, *_NEEDED, "delta_m", "impose"))
    if unused:
        raise ValueError(f"{_option(unused[0])} has no meaning for a space-time fit")
    T1, T2 = window(options.T1, options.T2)
    limits = given(options, "Mmax", "max_events", "seed")
    events = etaspy.forecast(fit, T2 - T1, n_cat=1, **limits).fore_df
    events["ts"] += T1 - fit.data.T2
    # The reader takes x and y only with their unit.
    return events.drop(columns=["cat_idx", "known_parent"]).rename(columns=_WITH_UNITS)


def _simulate_command(run: _Run) -> str:
    options = run.options
    if options.space and not options.file:
        raise ValueError("--space needs a saved fit, for its region and its background")
    fit = _saved_fit(options) if options.file else None
    if fit is None or fit.data.places is None:
        events = _temporal_catalogue(options, fit)
    else:
        events = _placed_catalogue(options, fit)
    return events.to_csv(run.output, index=False, lineterminator="\n") or ""


def _report_command(run: _Run) -> str:
    from etaspy.plots.report import printable_seed

    options = run.options
    if options.cell is not None and not options.space and not _is_saved_fit(options.file):
        raise ValueError("--cell needs --space")
    options.seed = printable_seed(options.seed)  # before the fit, so that it repeats too
    fit, events, notes = _fit_or_load(run)
    etaspy.write_report(
        fit,
        run.output or options.output,
        options.title or f"ETAS report on {Path(options.file).name}",
        events=events,
        notes=notes,
        **given(options, *_TABLE, *_SIMULATION, "cell"),
    )
    return ""


# Each writes its file, if it has one, and returns the text to print.
_COMMANDS = {
    "fit": _fit_command,
    "forecast": _forecast_command,
    "simulate": _simulate_command,
    "report": _report_command,
}


def run(options: Namespace, notes: list[str]) -> None:
    """Run the chosen command. Its output file appears only if it succeeds."""
    command = _COMMANDS[options.command]
    if options.output is None:
        print(command(_Run(options, None, notes)), end="")
        return
    target = Path(options.output)
    if target.exists() and options.file and target.samefile(options.file):
        raise ValueError(f"{target} is the input; choose another --output")
    if target.exists() and not options.overwrite:
        raise FileExistsError(f"{target} exists; choose another name or pass --overwrite")
    with atomic_path(target) as scratch:
        text = command(_Run(options, scratch, notes))
    print(text, end="")  # only now, so that a closed pipe does not cost the file
