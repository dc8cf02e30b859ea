"""Each plot shows the numbers that its labels name, on motions whose answers are known."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gansynth as gs

DT = 0.005
TIME = np.arange(4000) * DT
SIZES = np.array([1.0, 0.5, 0.2])[:, None]
WIDTH = 0.5

# A bell-shaped displacement, with its derivatives in closed form.
LAG = (TIME - 10) / WIDTH
DISP = SIZES * np.exp(-(LAG**2) / 2)
VEL = -LAG / WIDTH * DISP
ACC = (LAG**2 - 1) / WIDTH**2 * DISP


@pytest.fixture
def bell():
    yield gs.Record(ACC, DT, {"name": "bell"})
    plt.close("all")


def labelled(ax):
    return {line.get_label(): line.get_data() for line in ax.lines}


def test_components(bell):
    axes = np.reshape(gs.plot_components(bell).axes, (3, 3))
    rows = {"acceleration": ACC, "velocity": VEL, "displacement": DISP}
    for row, (name, expected) in zip(axes, rows.items(), strict=True):
        assert row[0].get_ylabel().startswith(name)
        for ax, values in zip(row, expected, strict=True):
            np.testing.assert_allclose(ax.lines[0].get_data(), [TIME, values], atol=1e-3)


def test_fourier(bell):
    lines = labelled(gs.plot_fourier(bell).axes[0])
    for size, component in zip(SIZES, bell.components, strict=True):
        frequency, amplitude = lines[component]
        omega = 2 * np.pi * frequency
        of_disp = size * WIDTH * np.sqrt(2 * np.pi) * np.exp(-((omega * WIDTH) ** 2) / 2)
        np.testing.assert_allclose(amplitude, omega**2 * of_disp, atol=1e-6)


def test_spectra_are_in_g_with_their_geometric_mean(bell):
    ax = gs.plot_spectra([bell, bell.scaled(4)], [0.02, 1]).axes[0]
    weak, strong, mean = (line.get_ydata() for line in ax.lines)
    # A stiff oscillator follows the ground, and the median of |cos| over all angles is cos 45°.
    rotd50 = np.hypot(1, 0.5) / WIDTH**2 * np.sqrt(0.5)
    assert weak[0] == pytest.approx(rotd50 / 9.80665, rel=0.01)
    np.testing.assert_allclose([strong, mean], [4 * weak, 2 * weak])


def test_a_suite_is_drawn_scaled_beside_its_target(simulated, bell):
    periods = np.geomspace(0.2, 2, 10)
    records = [gs.process(record, highpass=0.1) for record in simulated[-8:]]
    suite = gs.select_suite(records, periods, 0.1 * gs.G / periods, n=3)
    ax = gs.plot_spectra(suite).axes[0]
    drawn, target = labelled(ax)["target"]
    np.testing.assert_allclose(target, 0.1 / drawn)
    for line, record in zip(ax.lines, suite.records, strict=False):
        expected = gs.rotd(*record.acc[:2], record.dt, drawn)
        np.testing.assert_allclose(line.get_ydata() * gs.G, expected, rtol=1e-6)


def test_approximations(bell):
    panels = gs.plot_approximations(bell, harmonics=40, degree=1).axes
    for component, values in enumerate(DISP):
        fourier, polynomial, spline = panels[3 * component : 3 * component + 3]
        for line in *fourier.lines, *spline.lines:
            np.testing.assert_allclose(line.get_ydata(), values, atol=1e-3)
        np.testing.assert_allclose(polynomial.lines[1].get_ydata(), values.mean(), atol=1e-3)


def test_a_trace_passes_through_every_sample_in_time(bell):
    (line,) = gs.plot_trace(bell, "velocity").axes[0].collections
    segments = np.array(line._segments3d)  # matplotlib has no public reader of them
    path = np.concatenate(segments[:, :-1])[: len(TIME) - 1]
    np.testing.assert_allclose(path, VEL.T[:-1], atol=1e-3)
    np.testing.assert_allclose(line.get_array(), TIME[: -1 : segments.shape[1] - 1])


def test_an_animation_ends_with_the_whole_path(bell, tmp_path):
    gs.animate_trace(bell, frames=2).save(tmp_path / "bell.gif", "pillow", dpi=20)
    for ax, expected in zip(plt.gcf().axes, (DISP, ACC), strict=True):
        np.testing.assert_allclose(ax.lines[0].get_data_3d(), expected, atol=1e-3)


def test_voxels_show_their_outer_faces_only(bell):
    grid = np.zeros((4, 4, 4), bool)
    grid[0, 0, :3] = True
    figure = gs.plot_voxels(grid)
    figure.canvas.draw()
    assert len(figure.axes[0].collections[0].get_paths()) == 4 * 3 + 2


def test_a_gallery_gives_each_record_its_own_square(bell):
    upward = gs.Record(ACC * [[0], [0], [1]], DT)
    first, second = (line.get_data() for line in gs.plot_gallery([bell, upward]).axes[0].lines)
    assert 0.4 < np.abs(first).max() < 0.5
    np.testing.assert_allclose(second[0], 1)
    assert 0.4 < second[1].max() < 0.5 and second[1].min() > -1e-3


def test_history(bell):
    pytest.importorskip("torch")
    model = gs.load_model()
    drawn = [line.get_ydata() for ax in gs.plot_history(model).axes for line in ax.lines[:4:2]]
    columns = ["discriminator_loss", "generator_loss", "real_accuracy", "fake_accuracy"]
    np.testing.assert_allclose(drawn, model.history[columns].T)


def test_an_evaluation_shows_the_bias_that_was_put_in(bell):
    pytest.importorskip("torch")
    records = gs.generate(24, magnitude=6, distance=40, seed=1)
    plain, doubled = (
        gs.plot_evaluation(gs.evaluate([each.scaled(factor) for each in records], draws=2, seed=1))
        for factor in (1, 2)
    )
    for one, other in zip(plain.axes[0].lines, doubled.axes[0].lines, strict=True):
        np.testing.assert_allclose(one.get_ydata() - other.get_ydata(), np.log(2), atol=1e-4)
