"""Times Tilewave and its peers on one model, in turn, and checks that their answers agree."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any, NoReturn

from harness import MODELS as BENCH
from harness import Bench
from peers.problem import CHECKED_STEPS, Problem
from peers.rows import MODELS, ROOT

# Huge pages, as Tilewave has, and temporaries that are reused and not faulted in again. plain.c keeps its malloc.
FAST_MALLOC = ":".join(
    f"glibc.malloc.{setting}" for setting in ["hugetlb=1", "mmap_max=0", "arena_max=1", f"trim_threshold={1 << 31}"]
)
LONGEST_SPIN = 10  # seconds
FIELD_LINE = re.compile(r"^field (\w+)([^=#\n]*)(?:=([^#\n]*))?", re.MULTILINE)


class Remote:
    """A peer's process."""

    def __init__(self, peer: str, process: subprocess.Popen[str]) -> None:
        self.peer, self.process = peer, process

    def fail(self) -> NoReturn:
        sys.exit(f"the peer {self.peer} ended with status {self.process.wait()}; add the remaining rows with --merge")

    def send(self, *request: object) -> None:
        if self.process.poll() is not None:
            self.fail()
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            self.fail()
        self.wait_until_idle()
        return json.loads(line)

    def is_running(self) -> bool:
        for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
            with suppress(OSError):  # the thread has ended
                if "State:\tR" in (thread / "status").read_text():
                    return True
        return False

    def wait_until_idle(self) -> None:
        """Thread pools spin for a while after their work, and would take cores from whoever is timed next."""
        deadline = time.monotonic() + LONGEST_SPIN
        while self.is_running():
            if time.monotonic() > deadline:
                sys.exit(f"the threads of the peer {self.peer} spin without end: unset OMP_WAIT_POLICY")
            time.sleep(0.005)

    def ask(self, *request: object) -> Any:
        self.send(*request)
        return self.receive()


def ask_together(remotes: Mapping[str, Remote], *request: object) -> dict[str, Any]:
    for remote in remotes.values():
        remote.send(*request)
    return {peer: remote.receive() for peer, remote in remotes.items()}


@contextmanager
def started(bench: Bench, peers: Sequence[str]) -> Iterator[dict[str, Remote]]:
    library, compiler = bench.folder / "loops.so", shlex.split(os.environ.get("CC", "cc"))
    flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]
    bench.execute(*compiler, *flags, BENCH / "peers/loops.c", "-o", library, "-lm")
    common = {"OMP_NUM_THREADS": str(bench.threads), "NUMBA_NUM_THREADS": str(bench.threads)}
    # A fixed hash seed keeps generated source the same, so that the peers' caches serve the next run.
    common |= {"LOOPS_LIBRARY": str(library), "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
    with ExitStack() as stack:
        remotes = {}
        for peer in peers:
            memory = {"NUMPY_MADVISE_HUGEPAGE": "0"} if peer == "plain" else {"GLIBC_TUNABLES": FAST_MALLOC}
            command, env = [sys.executable, "-m", "peers.worker", peer], os.environ | common | memory
            process = subprocess.Popen(command, cwd=BENCH, env=env, stdin=PIPE, stdout=PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            remotes[peer] = Remote(peer, process)
        yield remotes


@dataclass(frozen=True)
class Tilewave:
    bench: Bench
    problem: Problem

    def run(self, path: object, steps: int, out: str = "none") -> dict[str, Any]:
        bench, model = self.bench, self.problem.model
        options = ["--set", model.size_option(self.problem.side), "--precision", model.precision, *model.options]
        options += ["--steps", str(steps), "--threads", str(bench.threads), "--out", out, "--json", "--quiet"]
        return dict(json.loads(bench.execute(bench.binary, "run", path, *options).stdout))

    def time(self, steps: int) -> dict[str, Any]:
        return self.run(ROOT / self.problem.model.path, steps)

    def save_states(self) -> float:
        """Runs the model with noise added to its fields, so that each weight of each stencil shows within a step.
        Gives a first guess at the seconds a step."""
        model, folder = self.problem.model, self.problem.folder

        def roughened(line: re.Match[str]) -> str:
            name, place, value = line.groups()
            if name not in model.scheme.fields:
                return line[0]
            return f"field {name}{place} = ({value or 0}) + {model.noise.get(name, 0.05)}*uniform()"

        text = FIELD_LINE.sub(roughened, (ROOT / model.path).read_text())
        folder.mkdir()
        (folder / "rough.pde").write_text(re.sub(r"(?m)^(expect|measure) .*", "", text))
        for steps in [0, *[1] * model.scheme.is_leapfrog, CHECKED_STEPS]:
            summary = self.run(folder / "rough.pde", steps, f"{folder}/{steps}/")
        return float(summary["seconds"] / CHECKED_STEPS)

    def steps_in(self, seconds: float, pace: float) -> int:
        """Longer runs are tiled more deeply, so the guess is improved until a run is long enough to trust."""
        while True:
            steps = max(round(seconds / 2 / pace), 1)
            pace = self.time(steps)["seconds"] / steps
            if pace * steps > seconds / 8:
                return max(round(seconds / pace), 1)


def contest(bench: Bench, name: str, remotes: Mapping[str, Remote], rounds: int, seconds: float) -> dict[str, Any]:
    """Rates are cell updates a second. Each peer keeps the ratios of the rounds that it took part in."""
    model = MODELS[name]
    problem = Problem(name, model.shrunk_side(bench.shrink), str(bench.folder / name))
    tilewave = Tilewave(bench, problem)
    present = {peer: remote for peer, remote in remotes.items() if not model.absence(peer)}

    pace = tilewave.save_states()
    ask_together(present, "build", name, problem.side, str(problem.folder))
    variants = {peer: remote.ask("choose", seconds) for peer, remote in present.items()}
    steps = tilewave.steps_in(2 * seconds, pace)  # a run of few steps would end on a short band
    ours, theirs = [], []
    for _ in range(rounds):
        summary = tilewave.time(steps)
        ours.append(summary["cell_updates_per_second"])
        theirs.append({peer: remote.ask("rate") for peer, remote in present.items()})
    disagreements = ask_together(present, "check")
    shutil.rmtree(problem.folder)

    peers: dict[str, Any] = {peer: {"absent": model.absence(peer)} for peer in remotes}
    for peer in present:
        rates = [turn[peer] for turn in theirs]
        ratios = [our / their for our, their in zip(ours, rates, strict=True)]
        agrees = disagreements[peer] <= 1  # false for NaN
        peers[peer] = {"rates": rates, "ratios": ratios, "variant": variants[peer]} if agrees else {"disagrees": True}
        if not agrees:
            print(f"{name}: {peer} differs from Tilewave by {disagreements[peer]:.3g} tolerances", file=sys.stderr)
    return {
        "title": model.title,
        "shape": [problem.side] * model.dims,
        "precision": model.precision,
        "goal": model.goal,
        "steps": steps,
        "rates": ours,
        "flops_per_cell": summary["flops_per_second"] / ours[-1],
        "sweep_bytes_per_cell": summary["sweep_bytes_per_second"] / ours[-1],
        "peers": peers,
    }
