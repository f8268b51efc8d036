"""What the demo's jobs print when they fail."""

from typing import NamedTuple


class Bug(NamedTuple):
    jobs: str  # a pattern
    step: str
    log: str


def _pytest(file: str, test: str, line: int, source: str, error: str) -> str:
    return f"""\
============================= test session starts ==============================
collected 1412 items

{file} ........................F..............                [100%]

=================================== FAILURES ===================================
{f" {test} ":_^80}

    def {test}():
>       {source}
E       {error}

{file}:{line}: {error.partition(":")[0]}
=========================== short test summary info ============================
FAILED {file}::{test} - {error}
================== 1 failed, 1411 passed in 1288.40s (0:21:28) =================
"""


_NVCC = """\
[311/540] Building CUDA object csrc/CMakeFiles/kernels.dir/softmax.cu.o
FAILED: csrc/CMakeFiles/kernels.dir/softmax.cu.o
csrc/softmax.cu:88:5: error: 'half2' was not declared in this scope
   88 |     half2 pair = load(input + offset);
      |     ^~~~~
ninja: build stopped: subcommand failed.
"""
_RUFF = """\
ruff check .
ops/reduce.py:41:8: F401 [*] `itertools` imported but unused
Found 1 error.
make: *** [Makefile:12: lint] Error 1
"""

BUGS = (
    Bug(
        "* / test (2)",
        "Test",
        _pytest(
            "test/test_nn.py",
            "test_softmax_half",
            212,
            "assert softmax(zeros(2).half())[0] == 0.5",
            "AssertionError: assert nan == 0.5",
        ),
    ),
    Bug("linux-cuda* / build", "Build", _NVCC),
    Bug(
        "macos-* / test (1)",
        "Test",
        _pytest(
            "test/test_mps.py",
            "test_matmul",
            57,
            "assert_close(a.mps() @ b.mps(), a @ b)",
            "AssertionError: tensors differ by 0.03",
        ),
    ),
    Bug("lint", "Run make lint", _RUFF),
)
ON_TRUNK = Bug(
    "win-vs2022-py3.12 / test (1)",
    "Test",
    _pytest(
        "test/test_serialization.py",
        "test_save_twice",
        140,
        "save(model, checkpoint)",
        "PermissionError: [WinError 32] The file is in use by another process",
    ),
)
FLAKE = _pytest(
    "test/test_distributed.py",
    "test_barrier",
    73,
    "group.barrier()",
    "RuntimeError: rank 1 did not reach the barrier",
)
OTHER_FLAKE = _pytest(
    "test/test_dataloader.py",
    "test_worker_shutdown",
    301,
    "assert not worker.is_alive()",
    "AssertionError: assert not True",
)
