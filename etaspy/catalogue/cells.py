"""Numbers and blanks in the cells of a table."""

import numpy as np
import pandas as pd

_MISSING = ("", "-", "--", "?", "*", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-.-")


def blank(text: pd.Series) -> pd.Series:
    return text.str.lower().isin(_MISSING)


def numbers(text: pd.Series) -> pd.Series:
    """Read numbers with a decimal point or comma; what cannot be read is NaN."""
    try:
        values = text.mask(text == "", "nan").astype(float)
    except ValueError:
        text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        text = text.str.replace(r"(\d)[ '](\d{3})", r"\1\2", regex=True)
        if text.str.contains(r",\d{3}\.").any():
            text = text.str.replace(",", "")
        elif text.str.contains(r"\.\d{3},").any():
            text = text.str.replace(".", "", regex=False)
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    return values.where(np.isfinite(values))


def refuse_unread(values: pd.Series, text: pd.Series, what: str) -> None:
    """Name the first cell that is neither read nor blank."""
    lost = text[values.isna()]
    if len(lost := lost[~blank(lost)]):
        raise ValueError(f"line {lost.index[0]}: {lost.iloc[0]!r:.60} is not {what}")
