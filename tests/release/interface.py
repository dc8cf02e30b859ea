"""Print, as JSON, the public names of a package with the arguments of each."""

import inspect
import json
import sys
from importlib import import_module


def arguments(value):
    """Return the names that can be given by position, in order, and all that can be given."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):  # a constant, or a class of exception
        return {"positional": [], "named": [], "required": [], "open": False}
    single = [each for each in parameters if each.kind.name[:3] != "VAR"]
    return {
        "positional": [each.name for each in single if each.kind is not each.KEYWORD_ONLY],
        "named": [each.name for each in single],
        "required": [each.name for each in single if each.default is each.empty],
        "open": any(each.kind is each.VAR_KEYWORD for each in parameters),
    }


if __name__ == "__main__":
    package = import_module(sys.argv[1])
    values = {name: getattr(package, name) for name in package.__all__}
    # Users receive results, and never build them.
    results = [
        name for name, value in values.items() if inspect.isclass(value) and name[0].isupper()
    ]
    built = set(values) - set(results) | {"Record", "Helmstetter"}
    print(json.dumps({name: arguments(values[name] if name in built else None) for name in values}))
