"""The space-time model: the generic temporal one, with places."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from etaspy.magnitudes.gutenberg_richter import TOLERANCE, GutenbergRichter
from etaspy.models.mainshocks import positions
from etaspy.models.model import Model, Stored
from etaspy.models.observations import Observations
from etaspy.models.spacetime import simulation
from etaspy.models.spacetime.background import Background
from etaspy.models.spacetime.intensity import Intensity
from etaspy.models.spacetime.likelihood import AnchoredLikelihood, Layout
from etaspy.models.spacetime.neighbourhood import Neighbourhood, Surroundings
from etaspy.models.spacetime.parameters import (
    BACKGROUNDS,
    KERNELS,
    LOCAL,
    PARAMETERS,
    SHARED,
    Links,
)
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.rupture import with_latest_ruptures, with_ruptures
from etaspy.models.spacetime.sources import Sources
from etaspy.models.temporal.detection import Detection, MagnitudeLikelihood
from etaspy.models.temporal.generic import SUBCRITICAL_DAYS, GenericModel

# The prior of D is stated for this magnitude, and grows by this much for each unit above it.
_WIDTH_MAGNITUDE = 7.0
_WIDTH_GROWTH = 1.8
# The search starts with this share of the events as background, within so many sd of its prior.
_START_BACKGROUND = 0.3
_FARTHEST_START = 3.0
_DRAWS_FOR_WORDS = 20_000
# Scores and residuals average over as many draws as it takes to visit this many events. With
# many events the draws hardly differ, and the posterior's centre stands for them.
_EVENTS_TO_AVERAGE = 10_000
_MOST_AVERAGED = 50
_BACKGROUND_ARRAYS = ("origins", "weights", "widths", "shares")


@dataclass(frozen=True, eq=False)
class SpaceTimeModel(Model):
    """The space-time model of `data`, in days and km.

    Attributes
    ----------
    temporal : GenericModel
        The model of the fitted events' times, whose parameters and prior come first.
    kernel : {"local", "classic"}
    background : Background
    surroundings : Surroundings or None
        The local shape of the seismicity about the fitted events, for the local kernel.
    anchor : ndarray
        Parameters beside the best ones, about which the likelihood is sampled.
    """

    temporal: GenericModel
    kernel: str
    background: Background
    surroundings: Surroundings | None
    anchor: np.ndarray

    kind: ClassVar[str] = "spacetime"
    title: ClassVar[str] = "Space-time ETAS"
    prior_horizon: ClassVar[float] = GenericModel.prior_horizon

    @classmethod
    def of(
        cls, data: Observations, temporal: GenericModel, kernel: str, background: str
    ) -> "SpaceTimeModel":
        """Lay out the model, anchored at the centre of the prior."""
        surroundings = Surroundings.of(data) if kernel == "local" else None
        maps = Background.of(background, data)
        model = cls(data, temporal, kernel, maps, surroundings, np.empty(0))
        return replace(model, anchor=model.to_parameters(np.zeros((1, len(model.names))))[0])

    def moved(self, anchor: np.ndarray, background: Background | None = None) -> "SpaceTimeModel":
        """Return the model with another anchor or other maps, keeping what does not change."""
        model = replace(self, anchor=anchor, background=background or self.background)
        kept = {"detection", "_epicentres", "sources", "_magnitude_likelihood"}
        if background is None:
            kept |= {"layout", "whole_layout"}
        vars(model).update({name: vars(self)[name] for name in kept & vars(self).keys()})
        return model

    # The parameters and their prior.

    @property
    def _spatial_names(self) -> tuple[str, ...]:
        return (*KERNELS[self.kernel], *BACKGROUNDS[self.background.kind])

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.temporal.names, *self._spatial_names)

    @cached_property
    def _n_temporal(self) -> int:
        return len(self.temporal.names)

    def legend(self) -> list[str]:
        shared = [f"{name}: {words}" for name, words in SHARED.items() if name in self.names]
        spatial = [f"{name}: {PARAMETERS[name].meaning}" for name in self._spatial_names]
        return [*shared, *self.temporal.legend(), *spatial]

    def branching_horizons(self) -> dict[str, float]:
        scope = " inside a cluster" if self.kernel == "local" else ""
        return {f"within a year{scope}": SUBCRITICAL_DAYS}

    def _spatial_parameters(self, z: np.ndarray) -> np.ndarray:
        values = {}
        for name, scores in zip(self._spatial_names, z.T, strict=True):
            parameter = PARAMETERS[name]
            values[name] = parameter.link.to_value(parameter.centre + parameter.sd * scores)
        # The width of the largest event is what means the same for any M0.
        largest = self.temporal.data.magnitudes.max()
        to_largest = _WIDTH_GROWTH * (largest - _WIDTH_MAGNITUDE)
        values["D"] *= np.exp(to_largest - values["gamma"] * (largest - self.data.law.M0))
        return np.column_stack(list(values.values()))

    def _joined(self, temporal: np.ndarray, spatial_scores: np.ndarray) -> np.ndarray:
        """Add the spatial parameters, and keep the branching ratio and the large events' counts."""
        theta = np.hstack([temporal, self._spatial_parameters(spatial_scores)])
        process = self.process(theta)
        gain = process.branching_ratio(SUBCRITICAL_DAYS)
        gain /= process.base.branching_ratio(SUBCRITICAL_DAYS)
        theta[:, 1] /= gain
        theta[:, self._n_temporal - len(self.temporal.large) : self._n_temporal] *= gain[:, None]
        return theta

    def to_parameters(self, z: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            temporal = self.temporal.to_parameters(z[:, : self._n_temporal])
            return self._joined(temporal, z[:, self._n_temporal :])

    def log_prior(self, z: np.ndarray) -> np.ndarray:
        spatial = z[:, self._n_temporal :]
        return self.temporal.log_prior(z[:, : self._n_temporal]) - (spatial**2).sum(axis=1) / 2

    def sample_prior(self, n: int, rng: np.random.Generator) -> np.ndarray:
        temporal = self.temporal.sample_prior(n, rng)
        return self._joined(temporal, rng.standard_normal((n, len(self._spatial_names))))

    def priors_in_words(self) -> list[str]:
        draws = self.sample_prior(_DRAWS_FOR_WORDS, np.random.default_rng(0))
        bounds = np.quantile(draws[:, self._n_temporal :], [0.025, 0.5, 0.975], axis=0)
        spatial = [
            f"{name}: median {middle:.2g}, 95% from {low:.2g} to {high:.2g}."
            for name, (low, middle, high) in zip(self._spatial_names, bounds.T, strict=True)
        ]
        return [*self.temporal.priors_in_words(), *spatial]

    def starts(self) -> np.ndarray:
        """Return the centre of the prior, but with a background that suits the count of events."""
        data = self.data
        z = np.zeros((2, len(self.names)))
        if data.n_scored:
            z[1, 0] = 1
            centre, one_up = np.log(self.to_parameters(z)[:, 0])
            wanted = np.log(_START_BACKGROUND * data.n_scored / (data.T2 - data.T1))
            z[0, 0] = min((wanted - centre) / (one_up - centre), _FARTHEST_START)
        return z[None, :1]

    @property
    def links(self) -> Links:
        """The maps from the parameters to scales without bounds."""
        return Links(self.names)

    # What the parameters mean.

    @property
    def gradual_gaps(self) -> bool:
        """Whether the model has a parameter G for detection after large events."""
        return self.temporal.gradual_gaps

    def completeness_in_words(self) -> str:
        """Say in a sentence how missed events are allowed for."""
        words = self.temporal.completeness_in_words()
        if shortfall := self.data.shortfall:
            words += f" Below magnitude {shortfall.mc:g} some events are missed at all times."
        return words

    @cached_property
    def detection(self) -> Detection:
        return Detection.of(self.data.nearby(), self.gradual_gaps)

    def process(self, theta: np.ndarray) -> SpaceTimeProcess:
        """Return what rows of parameters mean."""
        values = {name: np.full(len(theta), each.absent) for name, each in LOCAL.items()}
        values |= dict(zip(self._spatial_names, theta.T[self._n_temporal :], strict=True))
        shares = np.ones((len(theta), 1))
        if self.background.kind == "adaptive":
            mapped = 1 - values["uniform"]
            parts = [values["uniform"], mapped * values["sharp"], mapped * (1 - values["sharp"])]
            shares = np.column_stack(parts)
        base = self.temporal.process(theta[:, : self._n_temporal])
        usual_share = np.ones(len(theta))
        if self.data.shortfall:
            usual_share = self.data.shortfall.listed(base.law.beta[:, 0], self.data.law.lowest)
        return SpaceTimeProcess(base, values, shares, self.detection, usual_share)

    def magnitude_law(self, theta: np.ndarray) -> GutenbergRichter:
        return self.process(theta).law

    def branching_ratio(self, theta: np.ndarray, horizon: float) -> np.ndarray:
        return self.process(theta).branching_ratio(horizon)

    @cached_property
    def _own_events(self) -> np.ndarray:
        return positions(self.data, self.temporal.large)

    @cached_property
    def _epicentres(self) -> Sources:
        data = self.data
        assert data.places is not None
        n = len(data.ts)
        events = Sources.plain(data.ts, data.places.x, data.places.y, data.magnitudes - data.law.M0)
        own = np.full(n, -1)
        known = self._own_events >= 0
        own[self._own_events[known]] = np.flatnonzero(known)
        # Far from the region, the gaps after its large events hide nothing.
        state = np.where(data.places.nearby(data.magnitudes), self.detection.states(data.ts), -1)
        events = replace(events, event=np.arange(n), own=own, state=state)
        if self.surroundings is None:
            return events
        return replace(events, features=self.surroundings.features(data))

    @cached_property
    def sources(self) -> Sources:
        """Everything that triggers within the data."""
        if self.surroundings is None:
            return self._epicentres
        return with_ruptures(self._epicentres, self.data.magnitudes)

    @cached_property
    def history(self) -> Sources:
        """The sources that act after T2."""
        if self.surroundings is None:
            return self._epicentres
        return with_latest_ruptures(self._epicentres, self.data.magnitudes)

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        """What shapes the kernels of the events to come."""
        return Neighbourhood.of(self.data, self.surroundings)

    # The likelihood.

    def _points(self, events: np.ndarray | slice) -> np.ndarray:
        assert self.data.places is not None
        return np.column_stack([self.data.ts, self.data.places.x, self.data.places.y])[events]

    @cached_property
    def whole_layout(self) -> Layout:
        """The layout for sums at every event, those that are not scored too."""
        points = self._points(slice(None))
        maps = self.background.at_events(points)
        return Layout(self.data, self.detection, self.sources, points, maps)

    @cached_property
    def layout(self) -> Layout:
        """The layout for sums at the scored events."""
        scored = self.data.scored
        points = self._points(scored)
        if "whole_layout" in vars(self):
            maps = self.whole_layout.maps[scored]
        else:
            maps = self.background.at_events(points)
        return Layout(self.data, self.detection, self.sources, points, maps)

    @cached_property
    def likelihood(self) -> AnchoredLikelihood:
        return AnchoredLikelihood.of(self.layout, self.anchor, self.process, self.links)

    @cached_property
    def _magnitude_likelihood(self) -> MagnitudeLikelihood:
        chosen = self.data.scored
        # A catalogue is chosen for its mainshock, whose size therefore says nothing of b.
        chosen[[index for index in self._own_events[:1] if index >= 0]] = False
        detection = self.detection
        if shortfall := self.data.shortfall:
            chosen &= self.data.magnitudes >= shortfall.mc - TOLERANCE
            thresholds = np.maximum(detection.thresholds, shortfall.mc - self.data.law.lowest)
            detection = replace(detection, thresholds=thresholds)
        return MagnitudeLikelihood(self.data, detection, chosen)

    def magnitude_log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of the magnitudes."""
        return self._magnitude_likelihood(self.process(theta).base)

    def log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of the times, the places and the magnitudes."""
        with np.errstate(all="ignore"):
            value = self.likelihood(theta) + self.magnitude_log_likelihood(theta)
        return np.where(np.isfinite(value), value, -np.inf)

    def for_workers(self) -> "SpaceTimeModel":
        self.likelihood  # noqa: B018  sampled once here, and not again by each worker
        return self

    def intensity(self, parameters: np.ndarray) -> Intensity:
        """Return the rates that one row of `parameters` gives to the scored events."""
        return Intensity(self.layout, self.process(parameters[None]))

    def intensities(self, theta: np.ndarray) -> list[Intensity]:
        """Return the intensities of a few draws that stand for all of `theta`."""
        n = min(_EVENTS_TO_AVERAGE // len(self.data.ts), _MOST_AVERAGED)
        if n > 1 or len(theta) == 1:
            return [self.intensity(row) for row in theta[: max(n, 1)]]
        centre = self.links.to_free(theta).mean(axis=0, keepdims=True)
        return [self.intensity(self.links.to_values(centre)[0])]

    def averages(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Average the chance of being background, and the integral from T1, at the scored events.

        The integral has one more entry, for T2.
        """
        intensities = self.intensities(theta)
        background = np.mean([each.background for each in intensities], axis=0)
        return background, np.mean([each.transformed_times() for each in intensities], axis=0)

    def time_log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of the times alone, for each of the `intensities`."""
        return np.array(
            [np.log(each.rate).sum() - each.integral for each in self.intensities(theta)]
        )

    def exposure(self, theta: np.ndarray) -> np.ndarray:
        """Return the window's length, weighted by the share of events that are listed."""
        return self.layout.exposure(self.process(theta))

    def poisson_log_likelihood(self, rate: np.ndarray | float, theta: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of a constant `rate`, seen through each draw's detection."""
        log_shares = self.layout.log_shares(self.process(theta))
        return self.data.n_scored * np.log(rate) + log_shares - rate * self.exposure(theta)

    # Forecasts and files.

    @property
    def setting(self) -> simulation.Setting:
        """What the events to come depend on, apart from the parameters."""
        return simulation.Setting(self.data, self.history, self.neighbourhood, self.background)

    def catalogue_simulator(
        self, theta: np.ndarray, duration: float, least: float, Mmax: float, max_events: int | None
    ) -> simulation.PlaceSimulator:
        process = self.process(theta).up_to(Mmax)
        return simulation.catalogue_simulator(process, self.setting, duration, least, max_events)

    def count_simulator(
        self,
        theta: np.ndarray,
        horizons: np.ndarray,
        thresholds: np.ndarray,
        Mmax: float,
        max_events: int | None,
    ) -> simulation.RegionCounter:
        process = self.process(theta).up_to(Mmax)
        return simulation.count_simulator(process, self.setting, horizons, thresholds, max_events)

    def stored(self) -> Stored:
        content, arrays = self.temporal.stored()
        content["spacetime"] = {"kernel": self.kernel, "background": self.background.kind}
        arrays |= {f"map_{name}": getattr(self.background, name) for name in _BACKGROUND_ARRAYS}
        return content, arrays | {"anchor": self.anchor}

    @classmethod
    def restore(cls, data: Observations, stored: Stored) -> "SpaceTimeModel":
        assert data.places is not None
        content, arrays = stored
        kernel = content["spacetime"]["kernel"]
        maps: dict[str, Any] = {name: arrays[f"map_{name}"] for name in _BACKGROUND_ARRAYS}
        background = Background(content["spacetime"]["background"], data.places.region, **maps)
        surroundings = Surroundings.of(data) if kernel == "local" else None
        temporal = GenericModel.restore(data.nearby(), stored)
        return cls(data, temporal, kernel, background, surroundings, arrays["anchor"])
