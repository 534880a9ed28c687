"""Generated kernels under each compiler and instruction set: the bits of the reference, from full-width vectors."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import BINARY, TIMEOUT, assert_same_bits, read_arrays

HERE = Path(__file__).parent
EMULATED = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", Path(os.environ["TILEWAVE_AARCH64"]).resolve()]
HOST_FEATURES = set(Path("/proc/cpuinfo").read_text().split())
MODELS = [(model, precision) for model in ("wave", "flux") for precision in ("f32", "f64")]
MODELS += [("mixture", precision) for precision in ("f32", "f64", "bf16", "f16")]
CASES = [(name, cc, *model) for name in ("avx512", "avx2", "neon") for cc in ("gcc", "clang") for model in MODELS]
CASES += [("zen", "gcc", *model) for model in MODELS[:6]]
CASES += [("sse2", "gcc", "mixture", "f64"), ("sse2", "clang", "mixture", "f16")]  # these are slow to compile


@dataclass
class Target:
    """Each pattern matches an instruction as llvm-objdump prints it."""

    compilers: dict
    command: list
    features: set  # that the host needs to run it
    register: str = ""  # of full width
    arithmetic: str = r"v?(add|sub|mul|div|sqrt|round|rndscale|fn?m(add|sub)\d+)[ps][sd]\s"
    insertion: str = r"v?(pinsr[bwdq]|insertps)\s"  # of one lane, with which scalar code must end
    product: str = r"vpmuludq\s"  # of 32 bits by 32


def x86(level):
    return {"gcc": f"gcc -march={level}", "clang": f"clang -march={level}"}


TARGETS = {
    "avx512": Target(x86("x86-64-v4"), [BINARY], {"avx512vl", "avx512dq", "avx512bw"}, "%zmm"),
    "avx2": Target(x86("x86-64-v3"), [BINARY], {"avx2", "fma"}, "%ymm"),
    "zen": Target({"gcc": "gcc -march=x86-64-v3 -mtune=znver3"}, [BINARY], {"avx2", "fma"}, "%ymm"),
    "sse2": Target(x86("x86-64"), [BINARY], {"sse2"}),  # has no fused multiply-add, so it calls the C library's
    "neon": Target(
        {"gcc": "aarch64-linux-gnu-gcc -mcpu=cortex-a72", "clang": "clang --target=aarch64-linux-gnu -mcpu=cortex-a72"},
        EMULATED,
        set(),
        r"v\d+\.(4s|2d)",
        arithmetic=r"f(add|sub|mul|div|sqrt|rintm|ml[as]|n?m(add|sub))\s",
        insertion=r"(mov\s+v\d+\.[hsd]\[\d\], |ld1\s.*\}\[)",
        product=r"umull\s",
    ),
}


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def functions_in(library):
    listing = output_of("llvm-objdump", "--disassemble", "--no-show-raw-insn", library)
    return dict(re.findall(r"^\w+ <(\w+)[\w.]*>:\n(.*?)(?:\n\n|\Z)", listing, re.MULTILINE | re.DOTALL))


def instructions(code, pattern):
    return [line for line in code.splitlines() if re.search(rf":\s+{pattern}", line)]


def assert_full_width(target, source, functions):
    """A kernel for a wall across the rows takes one point at a time, and is left out."""
    kernels = re.findall(r"^int (kernel_\d+)(.*?)^}", source, re.MULTILINE | re.DOTALL)
    vectorised = [name for name, body in kernels if "k += LANES" in body]
    assert any(instructions(functions[name], target.arithmetic) for name in vectorised)
    for name in vectorised:
        code = functions[name]
        narrow = [line for line in instructions(code, target.arithmetic) if not re.search(target.register, line)]
        calls = [line for line in instructions(code, r"(callq?|bl)\s") if "vec_random" not in line]
        assert not narrow + calls + instructions(code, target.insertion), name
    if "= vec_random(" in source:
        wide = [
            line for line in instructions(functions["vec_random"], target.product) if re.search(target.register, line)
        ]
        assert len(wide) >= 18, "Philox's ten rounds are not in vectors"


@pytest.mark.parametrize(("name", "compiler", "model", "precision"), CASES)
def test_kernels(tmp_path, name, compiler, model, precision):
    target = TARGETS[name]
    runs_here = target.features <= HOST_FEATURES
    settings = {"CC": target.compilers[compiler], "XDG_CACHE_HOME": str(tmp_path), "TILEWAVE_TILE": "3,4,24"}
    environment = os.environ | settings | {"OMP_WAIT_POLICY": "passive"}
    arguments = [HERE / f"{model}.pde", "--precision", precision, "--steps", "7" if runs_here else "0"]

    def run(backend):
        folder = tmp_path / backend
        output_of(*target.command, "run", *arguments, "--backend", backend, "--out", f"{folder}/", env=environment)
        return read_arrays(folder)

    assert_same_bits(run("cpu"), run("reference"))
    if target.register:
        (library,) = tmp_path.rglob("*.so")
        assert_full_width(target, output_of(BINARY, "emit", *arguments), functions_in(library))
    if not runs_here:
        pytest.skip("the code is full-width, but this processor cannot run it")
