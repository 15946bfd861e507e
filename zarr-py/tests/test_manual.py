import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("folder", [".", "conformance/released"])
@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "zarr-py/README.md"])
def test_the_code_runs(folder, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / folder / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        exec(block, {})  # noqa: S102


@pytest.mark.parametrize("with_torch", [False, True])
def test_the_page_on_views_runs_in_order(with_torch, tmp_path, monkeypatch):
    if with_torch:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/views.md").read_text(), re.DOTALL)
    assert len(blocks) == 6
    names = {}
    for block in blocks:
        if with_torch or "import torch" not in block:
            exec(block, names)  # noqa: S102


def test_the_code_for_netcdf_runs(tmp_path, monkeypatch):
    test_the_code_runs(".", "docs/netcdf.md", tmp_path, monkeypatch)
