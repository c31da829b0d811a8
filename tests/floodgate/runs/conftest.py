import sys

import pytest


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    """Users' agents are imported from the current folder, and must not outlive their test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("mine", None)
