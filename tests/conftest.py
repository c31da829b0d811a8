from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def _own_cache_and_no_internet(tmp_path_factory):
    """Named sets come from the mirror beside the checkout or from nowhere, and spare the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLOODGATE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FLOODGATE_MIRROR", str(SHARED / "data" / "mirror"))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of worked examples and outside data that may lie beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("no ../shared beside the checkout")
    return SHARED
