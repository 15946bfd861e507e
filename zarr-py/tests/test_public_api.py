import inspect
import os
from pathlib import Path

import zarrkit

LISTING = Path(__file__).parents[2] / "api/python.txt"


def described(name, item):
    if not inspect.isfunction(item):
        return name
    signature = inspect.signature(item)
    parameters = [
        parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()
    ]
    return f"{name}{inspect.Signature(parameters)}"


def test_the_public_api_is_as_listed():
    lines = [described(name, getattr(zarrkit, name)) for name in zarrkit.__all__]
    for kind in (zarrkit.Array, zarrkit.Group, zarrkit.Image, zarrkit.Stream):
        for name, member in sorted(vars(kind).items()):
            if not name.startswith("_") or (
                name.startswith("__") and inspect.isfunction(member) and name != "__init__"
            ):
                lines.append(described(f"{kind.__name__}.{name}", member))
    if "ZARRKIT_UPDATE_API" in os.environ:
        LISTING.write_text("\n".join(lines) + "\n")
    assert lines == LISTING.read_text().splitlines()
