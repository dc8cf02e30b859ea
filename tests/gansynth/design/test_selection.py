import dataclasses
import warnings
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gansynth as gs

PERIODS = np.geomspace(0.1, 2, 60)
ASCE = gs.design_spectrum("ASCE7-22", sms=2.2, sm1=1.5, tl=8)
EC8 = gs.design_spectrum("EC8", ag=0.25, ground="B")


@pytest.fixture(scope="module")
def simulated(simulated):
    return [gs.process(record, 0.2) for record in simulated]


@pytest.fixture(scope="module")
def real(shared):
    with warnings.catch_warnings(action="ignore"):
        records = gs.read_folder(shared("data/ground_motions"))
    return [r for r in records if r.meta["magnitude"] >= 6.2 and r.meta.get("distance", 99) < 25]


def mean_ratio(suite, target, low, high, percentile):
    dense = np.geomspace(low, high, 400)
    spectra = [gs.rotd(*r.acc[:2], r.dt, dense, percentile) for r in suite.records]
    return np.mean(spectra, axis=0) / target.at(dense)


def verdicts(suite, clause):
    return [check.passed for check in suite.checks if check.clause == clause]


def spectrum(record, percentile=50):
    return gs.rotd(*record.acc[:2], record.dt, PERIODS, percentile)


def test_the_record_that_made_the_target_is_found(simulated):
    suite = gs.select_suite(simulated, PERIODS, 2.5 * spectrum(simulated[7]), 1)
    assert suite.records[0].name == simulated[7].name
    assert suite.scale_factors[0] == pytest.approx(2.5, rel=0.01)  # fitted between the rows too
    assert_allclose(suite.records[0].acc, suite.scale_factors[0] * simulated[7].acc)


def test_a_suite_beats_the_best_records_taken_one_by_one(simulated):
    target = spectrum(simulated[20]) * PERIODS**0.2
    suite = gs.select_suite(simulated, PERIODS, target, 5, max_scale=100)
    residuals = np.log([spectrum(record) / target for record in simulated])
    residuals -= residuals.mean(axis=1, keepdims=True)
    best = residuals[np.argsort(residuals.std(axis=1))[:5]]
    assert len({record.name for record in suite.records}) == 5
    assert suite.misfit < best.mean(axis=0).std()


def test_factors_keep_their_limit_and_a_floor_is_just_met(simulated):
    target = spectrum(simulated[20]) * PERIODS**0.3
    free = gs.select_suite(simulated, PERIODS, target, 5, max_scale=2)
    assert np.abs(np.log(free.scale_factors)).max() <= np.log(2)
    suite = gs.select_suite(simulated, PERIODS, target, 5, floor=0.9, percentile=100)
    dense = np.geomspace(0.1, 2, 1501)
    mean = np.mean([gs.rotd(*r.acc[:2], r.dt, dense, 100) for r in suite.records], axis=0)
    assert 0.9 <= (mean / np.interp(dense, PERIODS, target)).min() < 0.905


def test_a_target_in_the_wrong_units_is_refused(simulated):
    with pytest.raises(ValueError, match="target's units"):
        gs.select_suite(simulated, PERIODS, 981 * spectrum(simulated[20]))


def test_target_files(tmp_path):
    path = tmp_path / "target.csv"
    path.write_text("Design spectrum\n\nT (s);Sa (g)\n1,0;0,4\n0,2;0,9\n")
    assert_allclose(gs.read_spectrum(path), [[0.2, 1], [0.9 * gs.G, 0.4 * gs.G]])
    path.write_text("1 40\n2 20\n3 10\n")
    assert_allclose(gs.read_spectrum(path, "cm/s2"), [[1, 2, 3], [0.4, 0.2, 0.1]])
    with pytest.raises(gs.RecordError, match="never guessed"):
        gs.read_spectrum(path)


@pytest.mark.parametrize("n", [1, 3])
def test_the_floor_holds_between_the_rows_of_a_short_table(simulated, n):
    rows = np.array([0.1, 0.4, 2])
    table = gs.Target(rows, np.interp(rows, PERIODS, spectrum(simulated[20])))
    suite = gs.select_suite(simulated, rows, table.psa, n, floor=0.9, max_scale=20)
    assert mean_ratio(suite, table, 0.1, 2, 50).min() >= 0.9
    assert suite.spectra.shape == (n, 3)


def test_without_a_floor_a_short_table_is_read_as_a_curve(simulated):
    suite = gs.select_suite(simulated, [0.5, 2], [1.2, 0.075], 5)
    floored = gs.select_suite(simulated, [0.5, 2], [1.2, 0.075], 5, floor=1, max_scale=20)
    at_1_s = [np.mean([gs.rotd(*r.acc[:2], r.dt, 1) for r in s.records]) for s in (suite, floored)]
    assert at_1_s[0] < 0.5  # the curve gives 0.3, and a straight line 0.825
    assert at_1_s[1] >= 0.825


def test_no_scaled_record_exceeds_the_limits_unless_that_is_asked_for(simulated):
    def greatest(suite):
        return max(gs.pga(record.acc).max() for record in suite.records)

    strongest = max(simulated, key=lambda r: gs.pga(r.acc).max() / spectrum(r).mean())
    target = spectrum(strongest) * 4.2 * gs.G / gs.pga(strongest.acc).max()
    free = gs.select_suite(simulated, PERIODS, target, 1, max_scale=1e4, limits=False)
    assert greatest(free) > 4 * gs.G
    assert greatest(gs.select_suite(simulated, PERIODS, target, 2, max_scale=1e4)) < 4 * gs.G
    with pytest.raises(ValueError, match="would exceed 4 g"):
        gs.select_suite(simulated, PERIODS, 5 * target, 2, max_scale=1e4)


def test_a_floor_respects_the_limit_on_scale(simulated):
    target = spectrum(simulated[20])
    suite = gs.select_suite(simulated, PERIODS, target, 5, floor=1.3, max_scale=2)
    assert suite.scale_factors.max() == pytest.approx(2)
    assert mean_ratio(suite, gs.Target(PERIODS, target), 0.1, 2, 50).min() >= 1.3


def test_the_choice_does_not_depend_on_the_order_of_the_records(simulated):
    options = {"periods": PERIODS, "target": spectrum(simulated[20]), "n": 6, "max_per_event": 1}
    first = gs.select_suite(simulated, **options)
    second = gs.select_suite(simulated[::-1], **options)
    assert [r.name for r in first.records] == [r.name for r in second.records]
    assert len({record.meta["event"] for record in first.records}) == 6


def test_a_record_is_not_used_beyond_its_filter(simulated):
    target = gs.rotd(*simulated[7].acc[:2], 0.01, [1, 5])
    with pytest.raises(ValueError, match="36 are filtered short of 5 s"):
        gs.select_suite(simulated, [1, 5], target, 1)
    assert gs.select_suite(simulated, [1, 5], target, 1, usable_only=False).failures == []


def test_drifting_records_alone_make_no_suite(simulated):
    raw = gs.Record(simulated[7].acc + 0.005, 0.01, {"name": "raw"})
    with pytest.raises(ValueError, match=r"1 have a drifting baseline \(see process\)"):
        gs.select_suite([raw], PERIODS, spectrum(raw), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": ASCE}, "fundamental period"),
        ({"target": ASCE, "periods": [1, 2], "percentile": 50}, "make them agree"),
        ({"target": ASCE, "periods": [1, 2], "damping": 0.02}, "damping of 0.05"),
        ({"target": EC8, "periods": [1, 20]}, "does not cover"),
        ({"target": EC8, "periods": [1, 2], "pulse_share": 50}, "fraction"),
        ({"target": EC8, "periods": [1, 2], "vertical": EC8}, "component='vertical'"),
        ({"target": EC8, "periods": [1, 2], "code": "IBC"}, "unknown code"),
    ],
)
def test_bad_arguments_name_their_cause(simulated, options, message):
    with pytest.raises(ValueError, match=message):
        gs.select_suite(simulated, **options)


def test_a_near_fault_suite_of_real_records_for_asce_7(real):
    labels = {"components": ("N", "E", "UP"), "strike": 30.0}
    pool = [gs.Record(record.acc, record.dt, record.meta | labels) for record in real]
    vertical = gs.vertical_spectrum(ASCE, 7.3, 4, 400)
    suite = gs.select_suite(
        pool, target=ASCE, fundamental_period=1.2, pulse_share=0.6, vertical=vertical
    )
    assert suite.failures == []
    ratio = mean_ratio(suite, ASCE, 0.24, 2.4, 100)
    assert ratio.min() >= 0.9
    assert 1 <= ratio.mean() < 1.1
    assert sum(gs.classify_pulse(record).is_pulse for record in suite.records) == 7
    assert max(Counter(record.meta["event"] for record in suite.records).values()) <= 3
    assert {record.components for record in suite.records} == {("FN", "FP", "UP")}
    dense = np.geomspace(0.24, 2.4, 300)
    up = np.mean([gs.response_spectrum(r.acc[2], r.dt, dense) for r in suite.records], axis=0)
    assert (up >= vertical.at(dense)).all()


def test_away_from_faults_both_axes_are_shaken_alike(real):
    target = gs.design_spectrum("ASCE7-22", sms=1.2, sm1=0.7, tl=8)
    suite = gs.select_suite(real, target=target, fundamental_period=(0.8, 1.0))
    dense = np.geomspace(0.16, 2, 100)
    axes = np.mean([gs.response_spectrum(r.acc[:2], r.dt, dense) for r in suite.records], axis=0)
    assert_allclose(axes[0], axes.mean(axis=0), rtol=0.1)
    assert suite.failures == []


def test_each_broken_rule_is_found(simulated):
    target = gs.design_spectrum("ASCE7-22", sds=0.3, sd1=0.1, tl=8)
    with pytest.warns(gs.DesignWarning, match="16.2.2 At least 11"):
        suite = gs.select_suite(
            simulated, [0.3, 1], target, 3, fundamental_period=1, near_fault=True
        )
    assert {check.clause for check in suite.failures} == {"16.2.1", "16.2.2", "16.2.3.1", "16.2.4"}
    weaker = dataclasses.replace(suite, records=[record.scaled(0.85) for record in suite.records])
    assert (verdicts(suite, "16.2.3.2"), verdicts(weaker, "16.2.3.2")) == ([True] * 2, [False] * 2)


def test_a_suite_for_eurocode_8_also_reaches_the_peak_ground_acceleration(simulated):
    target = gs.design_spectrum("EC8", ag=0.1, ground="D")
    suite = gs.select_suite(simulated, target=target, n=7, fundamental_period=0.5, max_scale=10)
    peaks = [gs.rotd(*record.acc[:2], record.dt, 0) for record in suite.records]
    assert np.mean(peaks) >= 0.135 * gs.G
    assert mean_ratio(suite, target, 0.1, 1, 50).min() >= 0.9
    weaker = dataclasses.replace(suite, records=[record.scaled(0.5) for record in suite.records])
    assert [check.clause[-1] for check in weaker.failures] == ["b", "c"]


def test_a_matched_suite_reaches_110_percent(simulated):
    target = gs.design_spectrum("ASCE7-22", sms=0.4, sm1=0.15, tl=8)
    suite = gs.select_suite(simulated, target=target, fundamental_period=0.6, match=True)
    ratio = mean_ratio(suite, target, 0.12, 1.2, 100)
    assert 1.1 <= ratio.min() < ratio.max() < 1.17
    assert verdicts(suite, "16.2.3.3") == [True]


def test_a_conditional_spectrum_is_followed_in_mean_and_scatter(real):
    target = gs.conditional_mean_spectrum(1.0, 7, 12, 400, epsilon=1.0)
    suite = gs.select_suite(real, [0.1, 3], target, 20)
    periods = [0.1, 0.2, 0.5, 1, 2, 3]
    ln_psa = np.log([gs.rotd(*record.acc[:2], record.dt, periods) for record in suite.records])
    assert_allclose(ln_psa.mean(axis=0), np.log(target.at(periods)), atol=0.1)
    sigma = np.interp(periods, target.periods, target.sigma)
    assert_allclose(ln_psa.std(axis=0, ddof=1), sigma, atol=0.1)
    assert_allclose(ln_psa[:, 3], np.log(target.at(1.0)))


def test_the_report_holds_every_check_and_record_and_text_stays_text(simulated, tmp_path):
    markup = '<script>alert("$\\x$")</script>{{ 7 * 7 }}'
    labels = dict.fromkeys(("name", "event", "magnitude_type"), markup)
    pool = [gs.Record(r.acc, r.dt, r.meta | labels) for r in simulated[18:24]]
    target = gs.Target(PERIODS, spectrum(simulated[20]), name=markup)
    with pytest.warns(gs.DesignWarning):
        suite = gs.select_suite(pool, PERIODS, target, 2, code="EC8", max_scale=20)
    page = gs.write_report(suite, tmp_path / "a.html", title=markup).read_text("utf-8")
    assert "<script" not in page
    assert page.count("&lt;script&gt;alert") == page.count("{{ 7 * 7 }}") == 9
    assert page.count('<td class="fail">') == len(suite.failures) == 1
    assert page.count("<tr>") == len(suite.checks) + 2 + 2
    assert f"{suite.scale_factors[1]:.2f}" in page
    with pytest.raises(FileExistsError):
        gs.write_report(suite, tmp_path / "a.html")


def test_copies_of_a_record_count_once(simulated):
    copies = [gs.Record(np.float32(1.3 * r.acc), r.dt, {"name": "copy"}) for r in simulated[:3]]
    target = spectrum(simulated[0])
    with pytest.raises(ValueError, match="3 are copies of others"):
        gs.select_suite(simulated[:3] + copies, PERIODS, target, 4, max_scale=100)


def test_records_of_one_name_can_be_written(simulated, tmp_path):
    namesakes = [gs.Record(record.acc, record.dt, {"name": "site"}) for record in simulated[:3]]
    suite = gs.select_suite(namesakes, PERIODS, spectrum(simulated[0]), 3, max_scale=100)
    gs.write_records(suite.records, tmp_path)
    assert sorted(r.name for r in gs.read_folder(tmp_path)) == ["site", "site_2", "site_3"]


def test_a_drifting_record_is_passed_over(simulated):
    sound = simulated[7]
    raw = gs.Record(sound.acc + 0.003 * np.abs(sound.acc).max(), sound.dt, {"name": "raw"})
    suite = gs.select_suite([raw, *simulated[:5]], PERIODS, spectrum(sound), 1, max_scale=100)
    assert suite.records[0].name != "raw"


def test_records_matched_beforehand_are_raised_to_the_floor_for_matched_ones(simulated):
    target = gs.design_spectrum("ASCE7-22", sms=0.5, sm1=0.3, tl=8)
    matched = [gs.match_spectrum(record, (0.2, 1), target) for record in simulated[:2]]
    with pytest.warns(gs.DesignWarning, match="At least 11"):
        suite = gs.select_suite(matched, (0.2, 1), target, 2)
    assert 1.1 <= mean_ratio(suite, target, 0.2, 1, 100).min() < 1.11


def test_ec8_takes_a_lone_horizontal_only_for_want_of_pairs(simulated):
    seed = gs.Record(simulated[0].acc[:1], simulated[0].dt, {"name": "lone"})
    lone = gs.match_spectrum(seed, (0.05, 2), EC8)
    options = {"target": EC8, "n": 3, "fundamental_period": 0.5, "max_scale": 100}
    rule = "Every motion has two horizontals"

    suite = gs.select_suite([lone, *simulated[1:5]], **options)
    assert [len(record.horizontals) for record in suite.records] == [2, 2, 2]
    assert not any(check.rule.startswith(rule) for check in suite.checks)

    mixed = gs.select_suite([lone, *simulated[1:3]], **options)
    (check,) = (check for check in mixed.checks if check.rule.startswith(rule))
    assert (check.found, check.passed) == ("not lone", None)
