"""Writes the page that docs/figures/report.png shows: python docs/figures/report.py report.html"""

import sys

import lmos
from lmos.datasets.vibrations import ringdowns

events = ringdowns([(0.3, 0.05), (0.8, 0.03)], 24)
training, test = events[events["id"] < 12], events[events["id"] >= 12]
lmos.LatentMoS(time="t", series="id", time_unit="s").fit(training).explain(test).to_html(sys.argv[1])
