import subprocess
import sys

import pytest

REQUESTS = """
import resource
from etaspy import *
events = generate_temporal_ETAS_synthetic([1, 0.5, 1, 0.05, 1.2], 2.3, 2.5, 0, 50, seed=1)
fit = Temporal_ETAS(events, 2.5, 0, 50, ess=50, seed=1)
omori_plot_prior(fit)
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 500_000_000, -1))
with open("huge.csv", "w") as file:
    file.truncate(2_000_000_000)
for request in (
    lambda: read_catalogue("huge.csv"),
    lambda: create_input_list_temporal_noCatalogue("huge.csv"),
    lambda: Temporal_ETAS(events, 2.5, 0, 50, ess=1e9),
    lambda: Temporal_ETAS(events, 2.5, 0, 50, N_max=1e9, method="inlabru"),
    lambda: post_sampling(fit, 1e10),
    lambda: omori_plot_prior(fit, 1e4, n_breaks=1e6),
    lambda: forecast(fit, n_cat=1e12),
    lambda: forecast(fit, n_cat=5e7),
    lambda: forecast(fit, max_events=1e12),
    lambda: forecast_table(fit, horizons=range(1, 10_000)),
    lambda: backtest(events, 2.5, 0, 9, 1e9),
    lambda: breaks_exp(0, 1, 1, 0.1, 1e10),
    lambda: sample_temporal_injection_events(1e12, 1, 1, 2.3, 2.5, 0, 9),
):
    try:
        request()
    except ValueError as error:
        print("limit" in str(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc and setrlimit")
def test_huge_requests_are_refused_under_a_cap_on_memory(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", REQUESTS], cwd=tmp_path, text=True)
    assert printed.split() == ["True"] * 13
