"""One R session through rpy2: ``python -m parity.worker REQUEST ANSWERS``.

The request is JSON. The answers are lines of JSON: the versions, then one for each case.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from rpy2 import rinterface as ri


def from_r(value: Any) -> Any:
    """Return what JSON can hold: a matrix is a list of rows, and a vector of one is a scalar."""
    if value is ri.NULL:
        return None
    if isinstance(value, ri.ListSexpVector):
        items = [from_r(item) for item in value]
        return items if value.names is ri.NULL else dict(zip(value.names, items, strict=True))
    missing = None if isinstance(value, ri.StrSexpVector) else float("nan")
    items = [
        missing if absent else int(item) if isinstance(item, float) and _whole(item) else item
        for item, absent in zip(value, ri.baseenv["is.na"](value), strict=True)
    ]
    if (shape := ri.baseenv["dim"](value)) is not ri.NULL:
        return np.array(items, object).reshape(tuple(shape), order="F").tolist()
    return items[0] if len(items) == 1 else items


def _whole(number: float) -> bool:
    return number.is_integer() and abs(number) < 2**31


def main(request_path: str, answers_path: str) -> None:
    """Answer each case of the request, or none if a package is missing."""
    request = json.loads(Path(request_path).read_text())
    ri.initr()
    ri.baseenv["source"](str(Path(__file__).with_name("helpers.R")))
    r = ri.globalenv
    r["shared"] = request["shared"]
    with open(answers_path, "w") as answers:
        version = from_r(
            r["attach_source"](ri.StrSexpVector(request["packages"]), request["build"])
        )
        print(json.dumps(version), file=answers, flush=True)
        made: dict[str, tuple[Any, dict[str, Any]]] = {}
        for given, code in request["cases"] if version else ():
            if given not in made:
                env = ri.baseenv["new.env"](parent=r)
                listing = f"{given}\nas.list(environment(), sorted = TRUE)"
                made[given] = env, from_r(r["run_code"](listing, env, 1))
            env, inputs = made[given]
            if "error" in inputs:
                answer = {"given": {}, "error": f"in the inputs: {inputs['error']}"}
            else:
                answer = from_r(r["run_code"](code, ri.baseenv["new.env"](parent=env), 2))
                answer["given"] = inputs["value"] or {}
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
