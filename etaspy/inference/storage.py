"""Saving and loading fits. A file holds arrays and JSON, and never code."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from _fieldquake.archive import load_archive, save_archive
from _fieldquake.files import PathLike
from etaspy.catalogue.study_region import Region
from etaspy.magnitudes.completeness import Helmstetter, Steps
from etaspy.magnitudes.gutenberg_richter import GutenbergRichter
from etaspy.magnitudes.threshold import Shortfall
from etaspy.models.model import Model, Stored
from etaspy.models.observations import Observations
from etaspy.models.places import ARRAYS as PLACE_ARRAYS
from etaspy.models.places import Places
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.temporal.generic import GenericModel
from etaspy.models.temporal.linked import LinkedModel

T = TypeVar("T")

KIND = "ETAS fit"
VERSION = 2

_MODELS: dict[str, type[Model]] = {
    model.kind: model for model in (LinkedModel, GenericModel, SpaceTimeModel)
}
_ARRAYS = ("ts", "magnitudes", "rows")
_PLAIN_VALUES = ("T1", "T2", "left_out", "origin", "requested_M0", "provenance")


def pick(source: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Return the entries of `source` with these names."""
    return {name: source[name] for name in names}


def write_fit(path: PathLike, model: Model, estimates: Stored, overwrite: bool) -> None:
    """Write a model and its events beside what was estimated."""
    data = model.data
    content = pick(vars(data), _PLAIN_VALUES) | {
        "model": model.kind,
        "law": pick(vars(data.law), ("beta", "M0", "delta_m", "Mmax")),
        "form": data.form and asdict(data.form),
        "notes": data.notes,
        "shortfall": data.shortfall,
    }
    arrays = pick(vars(data), _ARRAYS) | vars(data.steps)
    if data.places is not None:
        content["region"] = data.places.region.stored()
        arrays |= pick(vars(data.places), PLACE_ARRAYS)
    for more_content, more_arrays in model.stored(), estimates:
        content |= more_content
        arrays |= more_arrays
    save_archive(path, KIND, VERSION, content, arrays, overwrite=overwrite)


def _implied_by_format_1(content: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 knew only R's model, and never changed the user's events."""
    return {
        "model": LinkedModel.kind,
        "requested_M0": content["law"]["M0"],
        "notes": [],
        "shortfall": None,
        "provenance": {},
    }


def read_fit(path: PathLike, rebuild: Callable[[Any, Stored], T]) -> T:
    """Return what `rebuild` makes of a file's model and the rest of its contents."""
    content, arrays = load_archive(path, KIND, VERSION)
    try:
        content = _implied_by_format_1(content) | content
        places = None
        if "region" in content:
            places = Places(Region.restore(content["region"]), **pick(arrays, PLACE_ARRAYS))
        data = Observations(
            **pick(arrays, _ARRAYS),
            **pick(content, _PLAIN_VALUES),
            law=GutenbergRichter(**content["law"]),
            steps=Steps(arrays["times"], arrays["levels"]),
            form=content["form"] and Helmstetter(**content["form"]),
            notes=tuple(content["notes"]),
            places=places,
            shortfall=content["shortfall"] and Shortfall(*content["shortfall"]),
        )
        model = _MODELS[content["model"]].restore(data, (content, arrays))
        return rebuild(model, (content, arrays))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from error
