import re
import shlex
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import etaspy
from etaspy.cli import main
from tests.etaspy.plots.test_report import parsed
from tests.etaspy.support import simulate

SCRIPT = "<script>alert(1)</script>"
MODEL = "--mu 0.5 --K 1 --alpha 1.4 --c 0.05 --p 1.25 --beta 2.3 --M0 2.5"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = simulate(T2=200)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(events["ts"], "D")
    table = pd.DataFrame({"time": dates, "mag": events["magnitudes"], "type": SCRIPT})
    table.to_csv("events.csv", index=False)
    return tmp_path


def run(line):
    return main(line.split())


def test_simulate_fit_forecast(capsys):
    assert run(f"simulate {MODEL} --T2 300 --impose 100 5 --seed 1 -o s.csv") == 0
    expected = simulate(T2=300, Ht=[[100, 5]])
    pd.testing.assert_frame_equal(pd.read_csv("s.csv"), expected)
    assert (
        run(
            "fit s.csv --M0 2.5 --start 0 --end 300 --method mle --completeness constant -o fit.npz"
        )
        == 0
    )
    fit = etaspy.fit_mle(expected, 2.5, 0, 300)
    assert capsys.readouterr().out.strip() == fit.summary()
    assert run("forecast fit.npz --n-cat 200 --horizons 7 --seed 2 -o table.csv") == 0
    assert "after day 300" in capsys.readouterr().out
    table = etaspy.forecast_table(fit, horizons=[7], n_cat=200, seed=2)
    pd.testing.assert_frame_equal(pd.read_csv("table.csv", keep_default_na=False), table)
    assert run("simulate fit.npz --T2 50") == 0
    assert capsys.readouterr().out.startswith("ts,magnitudes,gen")
    assert run("forecast fit.npz --M0 3") == 1


def test_report_is_self_contained_and_text_stays_text(folder):
    (folder / "events.csv").rename(folder / "<b>&amp;.csv")
    assert (
        main(["report", "<b>&amp;.csv", "-o", "r.html", "--n-cat", "200", "--title", SCRIPT]) == 0
    )
    tags, text = parsed(folder / "r.html")
    assert not {"script", "b"} & set(dict(tags))
    assert text.count(SCRIPT) == 7  # the title twice, and the five largest events
    assert "".join(text).strip().endswith("<b>&amp;.csv")
    links = [each.get("src") or each.get("href") for _, each in tags if {"src", "href"} & set(each)]
    assert sum(link.startswith("data:image/png") for link in links) == 4
    first, *sections = ["#" + each["id"] for tag, each in tags if tag == "h2"]
    assert first == "#forecast"
    assert [link for link in links if not link.startswith("data:")] == sections


def test_a_report_on_a_lone_mainshock_states_the_seed_that_repeats_it(folder):
    (folder / "alone.csv").write_text("time,mag,lon,lat\n2010-09-03T16:35:41,7.1,172.2,-43.5\n")
    line = "report alone.csv --around mainshock --end 2010-09-03T16:50 --n-cat 500"
    assert run(f"{line} -o first.html") == 0
    words = " ".join("".join(parsed(folder / "first.html")[1]).split())
    assert "14 minutes after the magnitude 7.1 earthquake" in words
    assert re.search(r"larger than magnitude 7.1 is [\d.]+%.*rests mostly on the priors", words)
    assert re.search("version.*fieldquake .*seed.*priors.*km of lon 172.2.*alone.csv$", words)
    seed = re.search(r"seed (\d+)", words)[1]
    assert run(f"{line} --seed {seed} -o again.html") == 0
    assert (folder / "again.html").read_text() == (folder / "first.html").read_text()


def test_silence_after_a_mainshock_counts_only_with_a_known_completeness(folder):
    (folder / "alone.csv").write_text("time,mag\n2010-09-03T16:35:41,7.1\n")
    line = "forecast alone.csv --end 2010-09-05 --horizons 7 --magnitudes 4 --n-cat 2000 --seed 1"
    assert run(f"{line} -o unknown.csv") == run(f"{line} --M0 4 -o known.csv") == 0
    unknown, known = (pd.read_csv(f"{name}.csv")["upper"][0] for name in ("unknown", "known"))
    assert unknown > 3 * known


def test_a_lone_great_earthquake_is_forecast_from_magnitude_five(folder, capsys):
    (folder / "alone.csv").write_text("time,mag,lon,lat\n2011-03-11T05:46:24,9.1,142.4,38.3\n")
    line = "forecast alone.csv --around mainshock --n-cat 100"
    assert run(line) == 0
    assert re.search(r"Region: .*M9.1 of 2011-03-11\n.*\n +day +5\+", capsys.readouterr().out)
    assert run(f"{line} --magnitudes 4") == 1
    assert "magnitude 4 is below M0" in capsys.readouterr().err


def test_the_default_forecast_is_that_of_python(capsys):
    assert run("forecast events.csv --M0 2.5 --start 2020 --n-cat 500 --seed 1 -o t.csv") == 0
    events = etaspy.select_events(etaspy.read_catalogue("events.csv"), "2020")
    fit = etaspy.Temporal_ETAS(events, 2.5, 0, events.attrs["T2"], seed=1)
    table = etaspy.forecast_table(fit, n_cat=500, seed=1)
    numbers = table.select_dtypes("number")
    pd.testing.assert_frame_equal(pd.read_csv("t.csv")[numbers.columns], numbers)
    assert f"> M{round(fit.mainshock.magnitude, 2)}" in capsys.readouterr().out


def test_a_dirty_file_gives_the_fit_of_the_clean_one(folder, capsys):
    clean = pd.read_csv("events.csv", parse_dates=["time"])
    again = clean[::4].assign(time=lambda rows: rows["time"] + pd.Timedelta(seconds=1))
    stray = clean[:1].assign(time=pd.Timestamp("1970-01-01"))
    coded = clean[9:12].assign(mag=9.9, time=lambda rows: rows["time"] + pd.Timedelta(hours=1))
    pd.concat([clean, again, stray, coded]).to_csv("dirty.csv", index=False)
    for name in "events", "dirty":
        assert run(f"fit {name}.csv --M0 2.5 --method mle -o {name}.npz") == 0
    notes = capsys.readouterr().err
    for note in f"{len(again)} event(s) are duplicates", "stray date", "9.9", "--no-clean":
        assert note in notes
    fits = [etaspy.load_fit(f"{name}.npz").params for name in ("events", "dirty")]
    pd.testing.assert_series_equal(*fits, rtol=1e-3)


def test_the_columns_in_a_message_can_be_pasted(folder, capsys):
    table = pd.read_csv("events.csv")
    table[["Le jour civil", "time"]] = table["time"].str.split(expand=True)
    table.to_csv("french.csv", index=False)
    assert run("fit french.csv") == 1
    advice = re.search("--columns .*", capsys.readouterr().err)[0]
    assert main(["fit", "french.csv", "--method", "mle", *shlex.split(advice)]) == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit events.csv --M0 9", "no event reaches"),
        ("fit events.csv --lon 1 2", "no lon"),
        ("fit events.csv --start yesterday", "must be a date"),
        ("fit doubt.csv", "--no-dayfirst"),
        ("fit doubt.csv -o events.csv", "--overwrite"),
        ("fit events.csv -o events.csv --overwrite", "is the input"),
        ("report events.csv -o nowhere/r.html", "no folder"),
        ("fit events.csv --around mainshock", "a circle needs places"),
        ("fit events.csv --M0 3 --regime lunar", "unknown regime"),
        ("simulate --T2 5 --mu 1", "--alpha"),
        (f"simulate {MODEL} --K 99 --T2 99 --max-events 999 -o s.csv", "branching ratio"),
    ],
)
def test_errors_are_one_line_and_leave_no_file(line, message, capsys, folder):
    (folder / "doubt.csv").write_text("time,mag\n01/02/2020,3\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert run(line) == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_help_and_import_load_nothing_heavy():
    code = "import sys, etaspy.cli; etaspy.cli.build_parser(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_long_forecast_and_leaves_no_file(folder):
    line = "forecast events.csv --method mle --n-cat 100000000 -o table.csv"
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "import etaspy.__main__"
    )
    with subprocess.Popen([sys.executable, "-c", code, *line.split()], stderr=-1, text=True) as job:
        try:
            assert "completeness magnitude" in job.stderr.readline()
            time.sleep(1.5)
            job.send_signal(signal.SIGINT)
            assert job.wait(30) == 130
        finally:
            job.kill()
    assert [path.name for path in folder.iterdir()] == ["events.csv"]


def test_a_column_of_completeness_reaches_the_fit(folder):
    table = pd.read_csv("events.csv")
    table["mc"] = [3.0 if row < 100 else 2.5 for row in table.index]
    table.to_csv("graded.csv", index=False)
    assert run("fit graded.csv --M0 2.5 --seed 1 -o fit.npz") == 0
    fit = etaspy.load_fit("fit.npz")
    assert len(fit.data.ts) == (table["mag"] >= table["mc"]).sum()
    assert run("simulate fit.npz --T2 365 --seed 1 -o s.csv") == 0
    assert 0.5 < len(pd.read_csv("s.csv")) / (len(table) * 365 / 200) < 2
