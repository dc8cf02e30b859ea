import numpy as np
import pytest
import shapely
from scipy import integrate, special, stats

from etaspy.catalogue.study_region import Region
from etaspy.models.spacetime import math_kernels
from etaspy.models.spacetime.boundary import region_shares
from etaspy.models.spacetime.geometry_kernels import earlier_neighbours, lower_proximities
from etaspy.models.spacetime.neighbourhood import Neighbourhood
from etaspy.models.spacetime.triggering import Triggering


def repeated(n, K=1.0, c=0.01, p=1.1, tau=50.0, s=4.0, q=1.6, e1=0.8, e2=-0.5):
    return Triggering(*(np.full(n, value) for value in (K, c, p, tau, s, q, e1, e2)))


@pytest.mark.parametrize(
    ("ours", "theirs", "values"),
    [
        (math_kernels.log, np.log, np.geomspace(1e-200, 1e200, 1000)),
        (math_kernels.exp, np.exp, np.linspace(-500, 500, 1001)),
        (math_kernels.exprel, special.exprel, np.linspace(-2, 2, 1001)),
    ],
)
def test_the_polynomials_are_the_librarys_functions(ours, theirs, values):
    np.testing.assert_allclose([ours(value) for value in values], theirs(values), rtol=1e-13)


@pytest.mark.parametrize(("p", "tau"), [(0.7, 50.0), (1.0, 50.0), (1.3, np.inf)])
def test_daughters_and_their_lags_follow_the_decay(p, tau):
    def decay(t):
        return (1 + t / (1 + t / tau) / 0.01) ** -p / (1 + t / tau) ** 2

    kernel = repeated(1, p=p, tau=tau)
    whole = integrate.quad(decay, 0.5, 300)[0]
    assert kernel.daughters(0.5, 300.0) == pytest.approx(whole)
    lag = kernel.lag_quantile(0.5, 300.0, np.array([0.3]))[0]
    assert integrate.quad(decay, 0.5, lag)[0] == pytest.approx(0.3 * whole)


def test_offsets_follow_the_density():
    dx, dy = repeated(200_000).sample_offsets(np.random.default_rng(1))
    kernel = repeated(1)
    for sign in 1, -1:
        share = integrate.dblquad(lambda y, x, s=sign: kernel.density(x, s * y)[0], 0, 5, 0, 3)[0]
        count = np.sum((dx > 0) & (dx < 5) & (sign * dy > 0) & (sign * dy < 3))
        assert stats.binomtest(count, len(dx), share).pvalue > 1e-3


def test_the_share_inside_a_ring_with_a_bay_is_that_of_simulated_offsets():
    outline = shapely.box(0, 0, 20, 20) - shapely.box(4, 4, 8, 8) - shapely.box(12, 10, 21, 14)
    region = Region.of(outline, "km")
    # Inside, in the hole, in the bay, on an edge, on a corner, and far outside.
    places = np.array([[10, 9], [6, 6], [18, 12], [0, 10], [20, 0], [-15, 30]], float)
    origins = np.column_stack([np.zeros(6), places])
    shares = region_shares(region, origins, repeated(6), np.full(6, 2000))
    dx, dy = repeated(100_000).sample_offsets(np.random.default_rng(2))
    simulated = [shapely.contains_xy(outline, x + dx, y + dy).mean() for x, y in places]
    np.testing.assert_allclose(shares, simulated, atol=0.005)


def test_neighbours_are_the_nearest_of_the_latest_events():
    rng = np.random.default_rng(3)
    t = np.sort(rng.uniform(0, 100, 400).round(1))
    x, y = rng.standard_cauchy((2, 400))
    scale = rng.uniform(0.1, 1, 400)
    ends = np.searchsorted(t, t)
    nearest = earlier_neighbours(x, y, ends[50:], 50, 5, 150)
    least = np.full(350, np.inf)
    marks = np.stack([t, x, y, scale])
    firsts = np.maximum(ends[50:] - 150, 0)
    lower_proximities(marks[:3, 50:].copy(), marks, firsts, ends[50:], 0.3, least)
    for i in range(50, 400):
        j = np.arange(max(ends[i] - 150, 0), ends[i])
        squares = (x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2
        assert nearest[i - 50].tolist() == j[squares.argsort()[:5]].tolist()
        assert least[i - 50] == pytest.approx(((t[i] - t[j]) * (squares * scale[j] + 0.3)).min())


def test_a_new_event_takes_the_direction_of_a_fault_whatever_was_asked_before():
    rng = np.random.default_rng(4)
    along = rng.uniform(-50, 50, 500)
    points = np.column_stack([along, along]) + rng.normal(0, 0.05, (500, 2))
    x = np.linspace(-40, 40, 200)
    new = (np.zeros(200), x, x, np.full(200, 3.0), np.full(200, np.inf))
    features = Neighbourhood(points, 0.0, 3.0).sources(*new).features
    used = Neighbourhood(points, 0.0, 3.0)
    used.sources(*(column[::7] for column in new))
    np.testing.assert_array_equal(used.sources(*new).features, features)
    _, isolation, _, _, along_axes, along_diagonal = np.median(features, axis=0)
    assert (isolation, along_axes, along_diagonal) == pytest.approx((1, 0, 1), abs=0.05)
