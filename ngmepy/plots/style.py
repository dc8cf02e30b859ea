"""What the plots have in common."""

import math

import pandas as pd
import plotnine as p9

BLUE = "#1f5fa8"
RED = "#c0392b"
ALPHA = 0.05  # one less the level of every band

_PANEL = 3.2, 2.1  # width and height in inches
_SMALLEST_FIGURE = 5.0, 3.4


def in_given_order(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return `frame` with a column whose panels come as they appear, and not sorted."""
    return frame.assign(**{column: pd.Categorical(frame[column], frame[column].unique())})


def panel_theme(panels: int, ncol: int) -> p9.theme:
    """Return the theme of a figure with room for this many panels."""
    width = max(_PANEL[0] * min(panels, ncol), _SMALLEST_FIGURE[0])
    height = max(_PANEL[1] * math.ceil(panels / ncol), _SMALLEST_FIGURE[1])
    return p9.theme_bw() + p9.theme(figure_size=(width, height), panel_spacing_x=0.025)
