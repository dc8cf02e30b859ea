"""Reading what a plot has drawn back from its matplotlib artists."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PathCollection, PolyCollection


def panels(plot):
    figure = plot.draw()
    plt.close(figure)
    return figure.axes


def line(ax, k=-1):
    """Return the x and the y of a panel's k-th line; by default the last, as a ribbon has edges."""
    return ax.lines[k].get_xydata().T


def points(ax):
    (dots,) = (each for each in ax.collections if isinstance(each, PathCollection))
    return np.asarray(dots.get_offsets()).T


def band(ax):
    """Return the x, the lower and the upper edge of a panel's ribbon."""
    ribbon = next(each for each in ax.collections if isinstance(each, PolyCollection))
    x, y = ribbon.get_paths()[0].vertices.T
    places = np.unique(x)
    return places, *np.array([(y[x == at].min(), y[x == at].max()) for at in places]).T
