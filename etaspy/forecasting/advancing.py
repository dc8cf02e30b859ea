"""Bringing a fit up to date without fitting again."""

from dataclasses import replace
from typing import TypeVar

from _fieldquake.checks import flag, number
from _fieldquake.names import checked_keywords
from _fieldquake.warning import warn
from etaspy.arguments import EVENT_COLUMNS, Table, as_frame
from etaspy.catalogue.cleaning import clean_events
from etaspy.errors import DataWarning
from etaspy.inference.results import Fit

AnyFit = TypeVar("AnyFit", bound=Fit)


@checked_keywords
def advance(fit: AnyFit, total_data: Table, T2: float, *, clean: bool = True) -> AnyFit:
    """Give a fit the events up to a later `T2`, so that its forecasts start there.

    The parameters and the background map stay as they are, which suits daily forecasts from a long
    catalogue. A new large event has the usual productivity until the model is fitted again.

    Parameters
    ----------
    fit : PosteriorFit or MLEFit
    total_data : DataFrame
        The fitted events and those since, on the same axis of time.
    T2 : float
    clean : bool
        As in `Temporal_ETAS`.

    Returns
    -------
    PosteriorFit or MLEFit
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"expected a fit, not {type(fit).__name__}")
    past = fit.data
    T2 = number(T2, "T2", least=past.T2)
    frame = as_frame(total_data, EVENT_COLUMNS, "total_data")
    region = past.places.region if past.places else None
    cleaned = clean_events(frame, fit.M0, past.T1, T2, flag(clean, "clean"), region)
    if not (cleaned.ts <= past.T2).any():
        raise ValueError("total_data must also hold the fitted events, since they still trigger")
    events = frame.iloc[cleaned.rows].assign(ts=cleaned.ts)
    # A window that holds every event is never empty, even for a mainshock alone.
    model = fit.model_on(events, cleaned.ts[0] - 1, T2)
    new_notes = [note for note in cleaned.notes if note not in past.notes]
    for note in new_notes:
        warn(note, DataWarning)
    data = replace(
        model.data,
        T1=past.T1,
        rows=cleaned.rows[model.data.rows],
        left_out=cleaned.left_out | model.data.left_out,
        origin=past.origin,
        requested_M0=past.requested_M0,
        notes=(*past.notes, *new_notes),
        provenance=past.provenance | model.data.provenance,
    )
    return replace(fit, model=replace(model, data=data))
