import inspect
import os
from pathlib import Path

import pytest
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


def signatures(listing):
    """Each name, with its parameters if it is a function."""
    found = {}
    for line in listing.read_text().splitlines():
        name, is_function, rest = line.partition("(")
        found[name] = inspect.signature(eval(f"lambda {rest[:-1]}: None")) if is_function else None
    return found


def takes_every_call(old, new):
    def positional(signature):
        return [each.name for each in signature.parameters.values() if each.kind < each.KEYWORD_ONLY]

    added = [each for name, each in new.parameters.items() if name not in old.parameters]
    return (
        all(new.parameters.get(name) == each for name, each in old.parameters.items())
        and positional(new)[: len(positional(old))] == positional(old)
        and all(each.default is not each.empty for each in added)
    )


def test_every_released_call_still_works():
    listed = signatures(LISTING)
    for name, released in signatures(LISTING.parent / "released/python.txt").items():
        assert name in listed
        assert listed[name] == released or takes_every_call(released, listed[name]), name


@pytest.mark.parametrize("new", [lambda a: 0, lambda b, a=1: 0, lambda a, b=2: 0, lambda a, c=0, b=1: 0])
def test_a_broken_signature_is_noticed(new):
    assert not takes_every_call(inspect.signature(lambda a, b=1: 0), inspect.signature(new))
