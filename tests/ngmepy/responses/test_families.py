"""Each family against SciPy's distributions, finite differences and its own draws."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from ngmepy.responses import Beta, Gamma, ResponseRows, binomial, nbinom2, poisson, tweedie

FAMILIES = [
    poisson(),
    nbinom2(phi=1.7),
    binomial(),
    Gamma(phi=2.5),
    Beta(phi=9),
    tweedie(phi=2, p=1.4),
]
WITH_LINKS = [replace(family, link=link) for family in FAMILIES for link in family.links]
TRIALS = 7
STEP = 1e-5


def laid_out(family, n=40):
    """Return the family on its own draws, with their eta and its parameters."""
    rng = np.random.default_rng(1)
    mean = rng.uniform(0.05, 0.9, n) * (1 if "logit" in family.links else 6)
    eta = family.link_function.of_mean(mean)
    trials = np.full(n, TRIALS if isinstance(family, binomial) else 1.0)
    rows = ResponseRows.of(family, np.zeros(n), trials, rng.uniform(0.5, 2, n))
    values = {block: block.value for block in rows.blocks.values()}
    assert rows.mean(eta) == pytest.approx(mean)
    return replace(rows, y=rows.draw(eta, values, rng)), eta, values


def compound_poisson(y, mean, phi, p, terms=4000):
    """Return the Tweedie log density and distribution function, from the definition."""
    rate = mean ** (2 - p) / (phi * (2 - p))
    counts = np.arange(1, terms)[:, None]
    total = stats.gamma(counts * (2 - p) / (p - 1), scale=phi * (p - 1) * mean ** (p - 1))
    chance = stats.poisson(rate).logpmf(counts)
    density = logsumexp(chance + total.logpdf(np.where(y > 0, y, 1)), axis=0)
    cdf = np.exp(-rate) + (np.exp(chance) * total.cdf(y)).sum(axis=0)
    return np.where(y > 0, density, -rate), cdf


def by_scipy(family, y, mean):
    if isinstance(family, tweedie):
        return compound_poisson(y, mean, family.phi, family.p, 100)
    if isinstance(family, binomial):
        y = np.round(y * TRIALS)
    law = {
        poisson: lambda: stats.poisson(mean),
        nbinom2: lambda: stats.nbinom(family.phi, family.phi / (family.phi + mean)),
        binomial: lambda: stats.binom(TRIALS, mean),
        Gamma: lambda: stats.gamma(family.phi, scale=mean / family.phi),
        Beta: lambda: stats.beta(family.phi * mean, family.phi * (1 - mean)),
    }[type(family)]()
    return law.logpmf(y) if family.discrete else law.logpdf(y), law.cdf(y)


@pytest.mark.parametrize("family", WITH_LINKS, ids=repr)
def test_density_and_cdf_are_scipys(family):
    rows, eta, values = laid_out(family)
    density, cdf = by_scipy(family, rows.y, rows.mean(eta))
    assert rows.log_density(eta, values) == pytest.approx(density, abs=1e-10)
    assert rows.cdf(rows.y, eta, values) == pytest.approx(cdf, abs=1e-10)
    mass = np.where(family.discrete | (rows.y == 0), np.exp(density), 0)
    assert rows.cdf_below(rows.y, eta, values) == pytest.approx(cdf - mass, abs=1e-10)
    weighted = rows.derivatives(eta, values).value + rows.normaliser(values)[0]
    assert weighted == pytest.approx(rows.weights * density, abs=1e-10)
    both = rows.log_density(np.column_stack([eta, eta]), values)
    assert both == pytest.approx(np.column_stack([density, density]), abs=1e-10)


@pytest.mark.parametrize("family", WITH_LINKS, ids=repr)
def test_derivatives_are_the_differences(family):
    rows, eta, values = laid_out(family)

    def assert_slope(function, slope):
        difference = (np.array(function(STEP)) - np.array(function(-STEP))) / (2 * STEP)
        assert np.array(slope) == pytest.approx(difference, rel=1e-5, abs=1e-6)

    link = family.link_function
    assert_slope(lambda h: rows.derivatives(eta + h, values)[:3], rows.derivatives(eta, values)[1:])
    assert_slope(
        lambda h: [link.mean(eta + h), link.mean_slopes(eta + h)[0]], link.mean_slopes(eta)
    )
    for k, block in enumerate(rows.blocks.values()):

        def moved(h, block=block):
            return values | {block: block.value + h}

        assert_slope(lambda h: rows.derivatives(eta, moved(h))[:3], rows.slopes(eta, values)[k])
        assert_slope(lambda h: rows.normaliser(moved(h))[0], rows.normaliser(values)[1][k])


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_draws_have_the_stated_moments(family):
    rows, eta, values = laid_out(family, 20_000)
    z = (rows.y - rows.mean(eta)) / np.sqrt(rows.variance(eta, values))
    assert abs(z.mean()) < 4 * z.std() / np.sqrt(len(z))
    assert abs((z**2).mean() - 1) < 4 * (z**2).std() / np.sqrt(len(z))


@pytest.mark.parametrize(("phi", "p"), [(0.01, 1.5), (0.02, 1.05), (0.05, 1.97), (30, 1.01)])
def test_the_tweedie_series_holds_where_it_has_thousands_of_terms(phi, p):
    mean = np.array([0.5, 3.0, 40.0])
    rows = ResponseRows.of(tweedie(phi=phi, p=p), 1.02 * mean)
    values = {block: block.value for block in rows.blocks.values()}
    density, cdf = compound_poisson(rows.y, mean, phi, p)
    assert rows.log_density(np.log(mean), values) == pytest.approx(density, abs=1e-8)
    assert rows.cdf(rows.y, np.log(mean), values) == pytest.approx(cdf, abs=1e-8)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_the_far_tails_of_a_probability_stay_finite_and_point_the_right_way(link):
    eta = np.array([-35.0, -35.0, 35.0, 35.0])
    found = ResponseRows.of(binomial(link), np.array([0, 1, 0, 1.0])).derivatives(eta, {})
    assert np.isfinite(found).all()
    assert found.first[1] > 0 > found.first[2]
