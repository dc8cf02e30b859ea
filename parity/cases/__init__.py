"""Every case."""

from importlib import import_module

from parity.case import Case

_MODULES = """formulas meshes operators printouts distributions fits predictions simulations plots
    interface etas_functions etas_settings posteriors forecasts tutorials responses"""
CASES: list[Case] = [
    case for name in _MODULES.split() for case in import_module(f"{__name__}.{name}").CASES
]
