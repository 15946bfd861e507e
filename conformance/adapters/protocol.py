"""What the Python adapters share."""

import json
import sys
from collections.abc import Callable
from typing import Any

type Message = dict[str, Any]


class Unsupported(Exception):
    """The library lacks something that the request needs."""


def serve(answer: Callable[[Message], Message | None]) -> None:
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line)) or {}
        except Unsupported as what:
            reply = {"unsupported": str(what)}
        except Exception as error:  # noqa: BLE001 (any refusal of the library is a reply)
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)
