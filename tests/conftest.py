import importlib
import os
import shutil
import sys

import pytest
from support.paths import environment, install_packages

OTHER_BUILDS = {"conda_torch_python", "conda-torch-2.10.0", "torch-2.16.0"}

# The jobs' idle threads sleep instead of spinning on a core that another test could use.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.fixture(scope="session")
def torch_python():
    return environment("torch-2.11.0") / "bin/python"


@pytest.fixture(scope="session")
def conda_torch_python():
    return environment("conda-torch-2.10.0") / "bin/python"


@pytest.fixture(scope="session")
def cuda_home():
    return lambda major: environment(f"cuda-{major}")


@pytest.fixture(scope="module")
def browser():
    install_packages("browser")
    sys.path.append(str(environment("browser") / "site-packages"))
    with importlib.import_module("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make check` leaves out whatever runs PyTorch, and `make test` whatever repeats on another build of it."""
    for item in items:
        if "torch_python" in item.fixturenames:
            item.add_marker("pytorch")
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if OTHER_BUILDS & {*item.fixturenames, *(each for each in parameters if isinstance(each, str))}:
            item.add_marker("long")
