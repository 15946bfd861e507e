import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


# conformance/peers runs the other pages, which also have blocks for the shell.
@pytest.mark.parametrize(
    "page",
    [
        "zarr-py/README.md",
        "conformance/released/README.md",
        "conformance/released/docs/python.md",
        "conformance/released/zarr-py/README.md",
    ],
)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        exec(block, {})  # noqa: S102


@pytest.mark.parametrize("with_torch", [False, True])
def test_the_page_on_views_runs_in_order(with_torch, tmp_path, monkeypatch, capsys):
    if with_torch:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/views.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == 7
    names = {}
    for block in blocks:
        if with_torch or "import torch" not in block:
            exec(block, names)  # noqa: S102
    assert capsys.readouterr().out == "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL))
