"""Processes that a launcher started either join in one job or refuse, and a build takes all of MPI from one place."""

import shutil
import subprocess

import pytest

from harness import BINARY, ROOT, TIMEOUT

MODEL = "axis x from 0 to 1 cells 8\nfield u\nnext u = 1\n"
STEP = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2"}


@pytest.mark.parametrize(
    "env",
    [
        STEP | {"SLURM_PROCID": "0"},
        {"SLURM_NTASKS": "2", "SLURM_PROCID": "1"},
        {"PMIX_RANK": "0"},
        {"PMI_RANK": "1"},
    ],
    ids=["srun", "srun without a step", "PMIx", "PMI"],
)
def test_process_that_cannot_join_the_others_refuses(tilewave, env):
    options = {"out": "a.csv", "env": env, "status": 1}
    assert "TILEWAVE_MPI=off" in tilewave.run(MODEL, "--backend", "reference", **options).stderr
    assert not (tilewave.folder / "a.csv").exists()
    tilewave.run(MODEL, "--backend", "reference", env=env | {"TILEWAVE_MPI": "off"})


@pytest.mark.parametrize(
    "env",
    [
        {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8", "SLURM_PROCID": "0"},
        STEP | {"SLURM_NTASKS": "8", "SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0", "PMIX_RANK": "0"},
        STEP | {"SLURM_STEP_ID": "4294967290", "SLURM_PROCID": "0"},
        STEP | {"SLURM_PTY_PORT": "1", "SLURM_PROCID": "0"},
    ],
    ids=["batch script", "srun -n 1", "salloc", "srun --pty"],
)
def test_lone_process_under_slurm_runs(tilewave, env):
    assert tilewave.run(MODEL, "--backend", "reference", env=env).json["ranks"] == 1


def under_mpich(tilewave, *command):
    if not shutil.which("mpiexec.mpich"):
        pytest.skip("this needs the packages mpich and libmpich-dev")
    env = tilewave.environment | {"ASAN_OPTIONS": "detect_leaks=0", "UCX_TLS": "self,sm"}
    launch = [
        "mpiexec.mpich",
        "-hosts",
        "127.0.0.1",
        "-localhost",
        "127.0.0.1",
        "-launcher",
        "fork",
        *map(str, command),
    ]
    options = {"cwd": tilewave.folder, "env": env, "timeout": TIMEOUT, "stdin": subprocess.DEVNULL}
    return subprocess.run(launch, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("options", [[], ["-pmi-port"]])
def test_launcher_of_another_mpi_is_refused(tilewave, options):
    result = under_mpich(tilewave, *options, "-n", 2, BINARY, "run", tilewave.save(MODEL), "--backend", "reference")
    assert result.returncode
    assert "another MPI's launcher" in result.stderr
    assert not (tilewave.folder / "model.nc").exists()


@pytest.mark.slow
def test_build_with_mpich_beside_open_mpi_joins(tilewave):
    """Only src/ranks knows of MPI, so it alone is built again."""
    if not shutil.which("mpicc.mpich"):
        pytest.skip("this needs the packages mpich and libmpich-dev")
    build = tilewave.folder / "build"
    configure = ["cmake", "-S", ROOT / "tests/mpich", "-B", build, f"-DMPI_C_COMPILER={shutil.which('mpicc.mpich')}"]
    subprocess.run(configure, check=True, capture_output=True)
    subprocess.run(["cmake", "--build", build], check=True, capture_output=True)
    for options, count in [([], 2), (["-pmi-port"], 2), (["-pmi-port"], 1)]:
        result = under_mpich(tilewave, *options, "-n", count, build / "join")
        assert result.stdout.split() == [str(count)] * count, result.stderr
