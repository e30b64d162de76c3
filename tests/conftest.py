import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The folder of published models, photos, stock cfgs and datasets, which the repository cannot hold."""
    folder = os.environ.get("PYDN_CORPUS")
    if not folder:
        pytest.skip("PYDN_CORPUS is not set: see docs/development.md")
    return Path(folder).resolve()


@pytest.fixture(params=["numpy", "cpu"])
def device(request):
    return request.param
