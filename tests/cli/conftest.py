import os

import pytest

pytest.register_assert_rewrite("harness")

from harness import BACKENDS, BINARY, Tilewave  # noqa: E402


@pytest.fixture(scope="session")
def environment():
    assert BINARY.is_file(), f"{BINARY} is missing: run make, or set TILEWAVE"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TILEWAVE")}
    return inherited | {
        "XDG_CACHE_HOME": str(BINARY.parent / "cache"),
        # Tests run side by side, so a thread that spins holds up the one it waits for.
        "OMP_WAIT_POLICY": "passive",
        # A sanitizer's report must not pass for the program's own exit status 1.
        "ASAN_OPTIONS": "exitcode=99:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
    }


@pytest.fixture
def tilewave(tmp_path, environment):
    return Tilewave(tmp_path, environment)


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param
