"""A Ray cluster on this machine that talks to nothing beyond the loopback interface."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch


@contextmanager
def local_cluster(processors: int) -> Iterator[None]:
    """Ray reads some of these settings when it is imported, so that must not have happened yet."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file, Ray asks the clouds' metadata services where it is, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        settings = {
            "HOME": home,
            "PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE", str(Path.home() / ".local")),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "RAY_USAGE_STATS_ENABLED": "0",
            # On every system, this makes Ray use the loopback address and seek no route to the outside.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with patch.dict(os.environ, settings):
            import ray

            # A detected TPU would be looked up in a metadata service too.
            with ray.init(
                "local", num_cpus=processors, num_gpus=0, resources={"TPU": 0}, include_dashboard=False
            ):
                yield
