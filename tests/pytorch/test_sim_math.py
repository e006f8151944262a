"""The stand-ins for cuFFT, cuSOLVER, cuSPARSE and cuBLAS. PyTorch's environment has NVIDIA's headers for them."""

import re
import subprocess

import pytest
from support.commands import simulate
from support.compiler import sim_program
from support.paths import JOBS, PROGRAMS, ROOT, SIMULATOR, environment

PREFIXES = "cublas|cufft|cusolverDn|cusparse"
HEADERS = ["cublas_v2.h", "cublasLt.h", "cufftXt.h", "cusolverDn.h", "cusparse.h", "cusparseLt.h"]
OUR_OBJECTS = re.compile(
    r"cufftHandle|cusolverDnParams_t|gesvdjInfo_t|syevjInfo_t|bsrs[vm]2Info_t|(cublas|cusparse)(Lt)?Handle_t|DnHandle_t"
    r"|cusparse(Const)?(Sp|Dn)?(Mat|GEMM|SV|SM)Descr_t|DnVecDescr_t|cublasLt(Mat\w+Desc|MatrixLayout|MatmulPreference)_t"
)
WORKLOADS = ["spectrograms", "transforms", "factorizations", "magma", "sparse_products", "sparse_counts"]


@pytest.fixture(scope="module")
def includes():
    folders = sorted(environment("torch-2.11.0").glob("lib/*/site-packages/nvidia/cu[1s]*/include"))
    return [f"-isystem{folder}" for folder in (environment("cuda-13") / "include", *folders)]


def prototypes(*flags, source=None):
    """The parameters of each function, from where it first appears."""
    text = subprocess.run(
        ["cc", "-E", "-P", "-D_GNU_SOURCE", *flags], input=source, capture_output=True, text=True, check=True
    ).stdout
    text = text.replace("__attribute__((unused))", "")
    found = re.findall(rf"\b((?:{PREFIXES})\w+)\s*\(([^;{{()]*)\)\s*;", text)
    return {
        name: [each for each in parameters.split(",") if each.strip() != "void"] for name, parameters in found[::-1]
    }


@pytest.fixture(scope="module")
def declared(includes):
    return prototypes(*includes, "-xc++", "-", source="".join(f"#include <{name}>\n" for name in HEADERS))


def symbols(library, kind):
    listing = subprocess.check_output(["nm", "-D", kind, library], text=True)
    return set(re.findall(rf" ((?:{PREFIXES})\w+)", listing))


def how_passed(parameter):
    if re.search(r"[*\[]|Handle_t|Descr_t|Info_t|Params_t|Stream_t|Desc_t|Layout_t|Preference_t", parameter):
        return "pointer"
    if re.search(r"\b(float|double)\b", parameter):
        return "float"
    return "wide" if re.search(r"int64_t|long|size_t", parameter) else "int"


def test_constants(includes):
    command = ["cc", "-xc++", "-fsyntax-only", "-I", ROOT / "src", *includes, PROGRAMS / "sim_math_abi.c"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_each_stand_in_declares_the_first_of_the_real_parameters(declared):
    sources = [*ROOT.glob("src/sim/libraries/cu[bfs]*.c")]
    ours = prototypes("-I", ROOT / "src", *sources)
    assert len(ours) > 500
    for name, parameters in ours.items():
        assert [*map(how_passed, parameters)] == [*map(how_passed, declared[name])][: len(parameters)], name


def test_the_real_libraries_get_none_of_our_objects(declared):
    takers = {name for name, parameters in declared.items() if OUR_OBJECTS.search(",".join(parameters))}
    assert len(takers) > 1000
    missing = takers - symbols(SIMULATOR / "libvramtrace-sim.so", "--defined-only")
    assert {name for name in missing if not name.endswith("Init_internal")} == set()


@pytest.mark.parametrize("name", ["torch-2.11.0", "torch-2.16.0", "conda-torch-2.10.0"])
def test_all_that_pytorch_imports_is_simulated(name):
    libraries = [*environment(name).glob("lib/python3.1?/site-packages/torch/lib/libtorch_cuda*.so")]
    imported = set().union(*(symbols(library, "--undefined-only") for library in libraries))
    assert len(imported) > 200
    listing = subprocess.check_output(["nm", "-D", SIMULATOR / "libvramtrace-sim.so"], text=True)
    simulated = set(re.findall(r" T (\w+)", listing))  # those that only refuse are weak
    assert imported - simulated <= {"cusparseGetErrorString", "cusparseGetProperty", "cublasLtGetVersion"}


@pytest.mark.parametrize(
    ("case", "card"),
    [
        *((case, "H100") for case in ("measured_transforms", "measured_solvers", "other_solvers", "sparse")),
        *((case, "1G") for case in ("long_transforms", "plans", "vectors")),
    ],
)
def test_calls(includes, case, card):
    result = simulate(sim_program("math", 13, *includes), case, card=card)
    assert (result.stdout, result.stderr) == ("passed\n", "")


def test_calls_can_be_made_to_fail(includes):
    failures = ["cufftPlan1d=2", "cusolverDnCreate=7@2", "cusolverDnSgetrf=6", "cusolverDnDgeqrf_bufferSize=7"]
    result = simulate(sim_program("math", 13, *includes), "injected", failures=[*failures, "cusparseCreate=1"])
    assert (result.stdout, result.stderr) == ("passed\n", "")


@pytest.mark.parametrize(
    ("name", "workloads"),
    [
        ("torch-2.11.0", [*WORKLOADS, "sparse_embeddings", "two_of_four"]),
        ("torch-2.16.0", [*WORKLOADS, "two_of_four"]),
        ("conda-torch-2.10.0", WORKLOADS),
    ],
    ids=["pypi", "newest", "conda"],
)
def test_workloads(name, workloads):
    result = simulate(environment(name) / "bin/python", JOBS / "sim/mathematics.py", *workloads, card="H100")
    assert result.stdout.split() == workloads, result.stderr
    assert "does not implement" not in result.stderr
