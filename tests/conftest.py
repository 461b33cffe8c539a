import os
import sys

import pytest
from harness import BINARY, Tidemill

# The module that was built with the command, for the tests and the programs that they start.
os.environ["PYTHONPATH"] = str(BINARY.parent / "python")
sys.path.insert(0, os.environ["PYTHONPATH"])


@pytest.fixture
def empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    """The test runs there, with a kernel cache of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    return tmp_path


@pytest.fixture
def tidemill(empty_folder):
    """The command, run in an empty folder."""
    return Tidemill()
