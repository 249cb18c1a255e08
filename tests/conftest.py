import os

# Tests run in parallel processes; those that need threads ask for them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the device of the torch tests")
    parser.addoption("--data", default=os.environ.get("RKHS_LANGEVIN_DATA"), help="the folder of public tables")
    parser.addoption("--seed", type=int, default=0, help="the seed of the statistical tests")


@pytest.fixture
def seed(request):
    return request.config.getoption("--seed")


@pytest.fixture
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def on_torch(request):
    return {"backend": "torch", "device": request.config.getoption("--device")}


@pytest.fixture
def public_data(request):
    folder = request.config.getoption("--data")
    path = request.config.invocation_params.dir / (folder or "")  # a test may have changed the directory
    if not folder or not path.is_dir():
        pytest.skip("the public tables are not here: name their folder with --data or RKHS_LANGEVIN_DATA")
    return path
