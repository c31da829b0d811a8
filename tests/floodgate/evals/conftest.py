import pytest

from tests.floodgate.evals.provider import KEY, serving


@pytest.fixture
def provider(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("inspect_ai.model.ModelAPI.retry_wait", lambda api: lambda attempt: 0.01)
    with serving() as server:
        monkeypatch.setenv("LOCAL_BASE_URL", server.url)
        monkeypatch.setenv("LOCAL_API_KEY", KEY)
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))  # where Inspect keeps traces and buffers
        yield server
