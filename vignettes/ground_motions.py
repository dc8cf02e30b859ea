# %% [markdown]
# # Ground motions: from training to a design suite
#
# A structural analysis needs accelerograms that fit the site, and recorded ones are scarce.
# Here we train a generator on a set of records, check it on earthquakes that it has not seen,
# and draw from it a suite that follows a design spectrum.
#
# To use your own records, run `python ground_motions.py FOLDER`. They need magnitude, distance,
# Vs30 and mechanism, from PEER's `_SearchResults.csv` or a `metadata.csv`.

# %%
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import gansynth

own_folder = sys.argv[1] if len(sys.argv) > 1 and "ipykernel" not in sys.modules else None

# %% [markdown]
# ## Records to learn from
#
# Without a folder, the model that comes with gansynth stands in for the Earth: 60 earthquakes,
# each recorded at 6 stations. As in nature, the records of one earthquake share a common factor.

# %%
rng = np.random.default_rng(1)
if own_folder:
    labels = {"magnitude", "distance", "vs30", "mechanism"}
    records = [r for r in gansynth.read_folder(own_folder) if labels <= r.meta.keys()]
else:
    records = []
    for event, magnitude in enumerate(np.linspace(5, 7.5, 60)):
        distance, vs30 = np.exp(rng.uniform(np.log([3, 200]), np.log([80, 800]), (6, 2))).T
        strength = rng.lognormal(0, 0.2)
        for station, record in enumerate(gansynth.generate(6, magnitude, distance, vs30, seed=rng)):
            record.meta.update(event=f"quake{event:02d}", name=f"quake{event}_station{station}")
            records.append(record.scaled(strength))

print(gansynth.intensity_measures(records[:2]).round(3))
gansynth.plot_components(records[0])
plt.show()

# %% [markdown]
# The three displacements together trace the path of the ground, and no two paths are alike.

# %%
gansynth.plot_gallery([record for record in records if len(record.acc) == 3][::4][:35])
plt.show()

# %% [markdown]
# ## Training
#
# Records of one earthquake resemble each other, so a fair test leaves out whole earthquakes.
# We keep every fourth for it. The losses of a healthy GAN do not fall to zero: they level off.
# The discriminator's accuracy creeps up as it gets to know the few training records, so neither
# curve says how good the motions are.

# %%
events = [str(record.meta.get("event", record.meta["magnitude"])) for record in records]
unseen = set(sorted(set(events))[2::4])
known = [record for record, event in zip(records, events, strict=True) if event not in unseen]
held_out = [record for record, event in zip(records, events, strict=True) if event in unseen]

model = gansynth.train(known, seed=2)
print(model)
gansynth.plot_history(model)
plt.show()

# %% [markdown]
# ## Is it any good?
#
# For each record left out, the model draws several for the same scenario. Bias says whether
# they are too strong or too weak, and scatter whether they vary as much as they should. With
# 15 earthquakes a bias is uncertain by about 0.1, so a row may miss its target by chance;
# `gansynth.cross_validate` tests on all of them in turn. The Gaussian baseline is the same
# model without the GAN, and it is hard to beat.

# %%
evaluation = gansynth.evaluate(held_out, model, draws=8, seed=3)
print(evaluation)
gansynth.plot_evaluation(evaluation)
plt.show()

# %% [markdown]
# ## A design suite
#
# Say that the hazard comes from a magnitude 7 earthquake 12 km away, and that the design
# spectrum has a plateau of 1 g and falls as 0.55 g / T. We draw 300 candidates for that scenario
# and keep the 11 that, once scaled, follow the spectrum best from 0.2 to 3 seconds.

# %%
periods = np.geomspace(0.2, 3, 25)
target = np.minimum(1.0, 0.55 / periods) * gansynth.G

candidates = gansynth.generate(300, magnitude=7, distance=12, vs30=400, seed=4, model=model)
suite = gansynth.select_suite(candidates, periods, target, n=11, max_scale=3)
print(suite)
gansynth.plot_spectra(suite)
gansynth.plot_trace(suite.records[0])
plt.show()

# %% [markdown]
# OpenSees reads one column of numbers for each component; `metadata.csv` lists the time step and
# the units of each file. Read back, the suite's mean spectrum is within 5% of the target.

# %%
with tempfile.TemporaryDirectory() as folder:
    gansynth.write_records(suite.records, folder, format="opensees")
    print(*Path(folder, "metadata.csv").read_text().splitlines()[:4], sep="\n")
    spectra = [gansynth.rotd(*r.acc[:2], r.dt, periods) for r in gansynth.read_folder(folder)]

misfit = np.sqrt(np.mean(np.log(np.array(spectra) / target).mean(axis=0) ** 2))
print(f"root-mean-square misfit of the mean spectrum: {misfit:.1%}")
assert misfit < 0.05
