import os

import pytest
from harness import BUILD, VRAMTRACE, environment

# The jobs' idle threads sleep instead of spinning on a core that another test could use.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def vramtrace():
    return VRAMTRACE


@pytest.fixture(scope="session")
def torch_python():
    return environment("torch-2.11.0") / "bin/python"


@pytest.fixture(scope="session")
def conda_torch_python():
    return environment("conda-torch-2.10.0") / "bin/python"


@pytest.fixture(scope="session")
def cuda_home():
    return lambda major: environment(f"cuda-{major}")
