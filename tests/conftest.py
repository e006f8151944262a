import pytest
from harness import BUILD, VRAMTRACE, environment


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
