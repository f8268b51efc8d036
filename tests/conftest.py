from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.databases", "tests.runtime.node"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# `make test-fast` leaves these out, and whatever is marked `slow`.
SLOW_PATHS = (
    *("chaos", "deploy", "packaging", "scenarios", "speed", "testing"),
    *("cli/test_serve.py", "dashboard/test_demo.py", "test_extending.py"),
)
SLOW_FIXTURES = {"browser", "installed", "postgres_url", "shared"}


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make test-fast`")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    slow_paths = [Path(__file__).parent / path for path in SLOW_PATHS]
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if (
            any(item.path.is_relative_to(path) for path in slow_paths)
            or SLOW_FIXTURES.intersection(item.fixturenames)
            or parameters.get("database_url") == "postgresql"
        ):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party test data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "corpus").is_dir():
        pytest.skip("needs the ../shared test data")
    return folder
