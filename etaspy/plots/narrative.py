"""A forecast, and the doubts about it, in sentences for people who do not know the model."""

import math
from importlib import metadata

import numpy as np
import pandas as pd

from etaspy.evaluation.checks import Residuals
from etaspy.forecasting.table import EXTRAPOLATED, HORIZONS
from etaspy.forecasting.wording import chance, doubts
from etaspy.inference.results import Fit

_DAMAGING_MAGNITUDE = 5.0  # where the USGS's advisories start to speak of damage
_USUAL_HORIZON = 7.0  # days: the window that those advisories lead with
# With fewer events, the prior weighs about as much as they do.
_FEW_EVENTS = 10
# Three tests are made of the residuals, and a true model should seldom draw a doubt.
MISFIT_P_VALUE = 0.003


def software() -> str:
    """Name this program and its version."""
    return f"etaspy, fieldquake {metadata.version('fieldquake')}"


def as_sentence(note: str) -> str:
    """Give a warning's text a capital and a full stop. A file's name keeps its case."""
    if note.partition(" ")[0].isalpha():
        note = note[0].upper() + note[1:]
    return note if note.endswith(".") else f"{note}."


def _elapsed(days: float) -> str:
    for unit, length in (("days", 1), ("hours", 1 / 24), ("minutes", 1 / 1440)):
        if days >= 2 * length:
            return f"{days / length:,.0f} {unit} after"
    return "just after"


def chance_in_words(probability: float) -> str:
    """Word a probability for a sentence."""
    return chance(probability).replace("<", "less than").replace(">", "more than")


def _number_in_words(row: pd.Series) -> str:
    if not row["upper"]:
        return "probably none"
    if math.isinf(row["upper"]):
        return f"about {row['median']:,.0f}"
    bounds = f"{row['lower']:,.0f} to {row['upper']:,.0f}"
    return f"about {row['median']:,.0f} (the 95% range is {bounds})"


def leading_horizon(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the horizon nearest to a week, among the soundest that there are."""
    for note in ("", EXTRAPOLATED):
        rows = table[table["note"] == note]
        if len(rows):
            nearest = np.abs(np.log(rows["days"] / _USUAL_HORIZON)).idxmin()
            return rows[rows["horizon"] == rows["horizon"][nearest]]
    return table.iloc[:0]


def forecast_in_words(fit: Fit, table: pd.DataFrame) -> tuple[str, list[str]]:
    """Return an opening sentence, and the main statements of a `forecast_table`."""
    mainshock = fit.mainshock
    opening = (
        f"This forecast starts at {fit.data.when(fit.data.T2)}, "
        f"{_elapsed(fit.data.T2 - mainshock.ts)} the magnitude {round(mainshock.magnitude, 2):g} "
        f"earthquake of {fit.data.when(mainshock.ts)}."
    )
    rows = leading_horizon(table)
    if rows.empty:
        return f"{opening} No numbers can be given, because the model runs away.", []
    smallest = rows.iloc[0]
    horizon = smallest["horizon"]
    if horizon not in HORIZONS and not horizon[:1].isdigit():
        horizon = f"{smallest['days']:g} days"
    statements = [
        f"The chance of an earthquake larger than magnitude {round(smallest['mainshock'], 2):g} is "
        f"{chance_in_words(smallest['p_larger'])}."
    ]
    damaging = rows[rows["magnitude"] >= _DAMAGING_MAGNITUDE]
    if len(damaging):
        statements.append(
            f"The chance of at least one of magnitude {damaging['magnitude'].iloc[0]:g} or more, "
            f"which can cause damage, is {chance_in_words(damaging['probability'].iloc[0])}."
        )
    statements.append(
        f"Of magnitude {smallest['magnitude']:g} or more, expect {_number_in_words(smallest)}."
    )
    return f"{opening} In the next {horizon}:", statements


def doubts_in_words(fit: Fit, table: pd.DataFrame, residuals: Residuals | None) -> list[str]:
    """Return a sentence for each reason to doubt a forecast, the gravest first."""
    sentences = doubts(table)
    if fit.data.n_scored < _FEW_EVENTS:
        sentences.append(
            f"With {fit.data.n_scored} event(s) to learn from, the forecast rests mostly on the "
            "priors. Renew it as aftershocks are recorded."
        )
    if residuals is not None:
        least = min(residuals.p_value, residuals.uniform_p_value, residuals.correlation_p_value)
        if least < MISFIT_P_VALUE:
            sentences.append(
                "The model does not describe the times of past events well (see the residuals), "
                "so the ranges may be too narrow."
            )
    return sentences + [as_sentence(note) for note in fit.notes]
