import pytest
from harness import Tidemill


@pytest.fixture
def tidemill(tmp_path, tmp_path_factory, monkeypatch):
    """The command, run in an empty folder and with a kernel cache of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    return Tidemill()
