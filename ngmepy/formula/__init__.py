"""The reader of R formulas.

Text becomes a tree (`syntax`). The tree's right side expands into terms (`terms`, `model`), and
its expressions are evaluated (`evaluator`) among the names of a `Scope`. Terms and values make
the design matrix (`matrix`, `fixed`), whose encoding is kept for new data (`memory`).
"""

from ngmepy.formula.errors import FormulaError
from ngmepy.formula.evaluator import Expression, evaluate
from ngmepy.formula.fixed import FixedEffects
from ngmepy.formula.matrix import ModelMatrix
from ngmepy.formula.model import Call, Formula, parse_formula
from ngmepy.formula.rank import check_full_rank
from ngmepy.formula.scope import Scope
from ngmepy.formula.syntax import python_name
from ngmepy.formula.values import r_sorted

__all__ = [
    "Call",
    "Expression",
    "FixedEffects",
    "Formula",
    "FormulaError",
    "ModelMatrix",
    "Scope",
    "check_full_rank",
    "evaluate",
    "parse_formula",
    "python_name",
    "r_sorted",
]
