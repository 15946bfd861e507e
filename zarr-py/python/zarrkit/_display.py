"""How handles show themselves, in a terminal and in a notebook."""

import html
import reprlib

_SHORT = reprlib.Repr(maxtuple=8, maxlist=20, maxdict=20, maxstring=200, maxother=200)


class Described:
    def _facts(self) -> dict[str, object]:
        """Those that are `None` are not shown."""
        raise NotImplementedError

    def _texts(self) -> dict[str, str]:
        facts = {name: fact for name, fact in self._facts().items() if fact is not None}
        return {name: str(fact) if name == "dtype" else _SHORT.repr(fact) for name, fact in facts.items()}

    def __repr__(self) -> str:
        facts = " ".join(
            text if name == "place" else f"{name}={text}" for name, text in self._texts().items()
        )
        return f"<zarrkit.{type(self).__name__} {facts}>"

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th>{name}</th><td style="text-align: left">{html.escape(text)}</td></tr>'
            for name, text in self._texts().items()
        )
        return f"<table><caption>zarrkit.{type(self).__name__}</caption>{rows}</table>"
