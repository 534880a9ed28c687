# A thin layer over CMake. `make` installs nothing; the other targets first install what they lack (scripts/setup).
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
TOOLS := .venv/bin
C_FILES = $(shell find include src tests bench -name '*.[ch]')
MAKEFLAGS += --no-print-directory

.NOTPARALLEL:
.PHONY: all demo docs wheel test test-release test-long sanitized test-sanitize test-sanitize-more test-ranks test-faults test-deep \
	test-fuzz test-threads test-kernels test-sycl lint format bench clean

all:
	@scripts/setup --report build
	cmake -S . -B build -DCMAKE_BUILD_TYPE=Release
	cmake --build build --parallel $(JOBS) --target tilewave

demo:
	@scripts/setup build
	@$(MAKE) all
	build/tilewave run examples/spiral.pde

# The manual as web pages, from build/html/README.html.
docs:
	@scripts/setup test
	$(TOOLS)/python scripts/html_manual.py build/html

# A manylinux wheel and the sdist, in dist/. See docs/install.md.
wheel:
	@scripts/setup wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) .venv-wheel/bin/python scripts/wheel/make.py

# $(call build_tests,FOLDER,CMAKE OPTIONS), $(call c_tests,FOLDER,CTEST OPTIONS), $(call cli_tests,FOLDER,PYTEST OPTIONS)
define build_tests
	@scripts/setup build test
	cmake -S . -B $(1) $(2)
	cmake --build $(1) --parallel $(JOBS)
endef
c_tests = cd $(1) && OMP_WAIT_POLICY=passive ctest --parallel $(JOBS) --output-on-failure --no-tests=error $(2)
cli_tests = OPENBLAS_NUM_THREADS=1 TILEWAVE=$(1)/tilewave $(TOOLS)/pytest --numprocesses $(JOBS) $(2)

test: test-release test-sanitize

test-release:
	$(call build_tests,build,-DCMAKE_BUILD_TYPE=Release)
	$(call c_tests,build,--label-exclude ranks)
	$(call cli_tests,build,-m 'not long')

test-long:
	$(call build_tests,build,-DCMAKE_BUILD_TYPE=Release)
	$(call cli_tests,build,-m long)

# Kernels that are compiled at run time have no sanitizer in them, so both builds use one cache.
sanitized:
	@mkdir -p build/cache build/sanitize && rm -rf build/sanitize/cache && ln -s ../cache build/sanitize/cache
	$(call build_tests,build/sanitize,-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-O1 -DTILEWAVE_SANITIZE=ON)

test-sanitize: sanitized
	$(call c_tests,build/sanitize,--label-exclude ranks)

test-sanitize-more: sanitized
	$(call c_tests,build/sanitize,--label-regex ranks)
	$(call cli_tests,build/sanitize,-m 'not slow and not long')

# The faults that are too slow or too large for `make test`: see docs/reliability.md.
test-faults:
	@scripts/setup build test
	@$(MAKE) all
	$(TOOLS)/pytest tests/cli/long_faults.py

# The C tests that need several ranks, and every case on 2, 3, 4 and 6 of them.
RANK_MODELS ?= 3
test-ranks:
	$(call build_tests,build,-DCMAKE_BUILD_TYPE=Release)
	$(call c_tests,build,--label-regex ranks --exclude-regex '^ranks$$')
	XDG_CACHE_HOME=$(CURDIR)/build/cache OMP_WAIT_POLICY=passive MPIEXEC_TIMEOUT=$$((300 * $(RANK_MODELS))) \
		tests/mpirun -n 6 build/tests/sim/test_ranks $(RANK_MODELS)
	$(TOOLS)/pytest --numprocesses $(JOBS) tests/cli/long_ranks.py

# $(call build_with,FOLDER,C FLAGS,CMAKE OPTIONS,TARGETS). docs/testing.md describes the targets that use it.
define build_with
	@scripts/setup build test deep
	cmake -S . -B $(1) --log-level=WARNING --no-warn-unused-cli -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='$(2)' $(3)
	cmake --build $(1) --parallel $(JOBS) --target $(4)
endef
CLANG := -DCMAKE_C_COMPILER=clang
CLANG_FLAGS := -O1 -gline-tables-only -Wno-pass-failed
FUZZ_FLAGS := -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
FUZZ_SECONDS ?= 0
THREAD_MODELS ?= 100

test-deep: test-fuzz test-threads test-kernels

test-fuzz:
	$(call build_with,build/fuzz,$(CLANG_FLAGS) $(FUZZ_FLAGS),$(CLANG),fuzzer)
	$(TOOLS)/python tests/fuzz/run.py build/fuzz --jobs $(JOBS) --seconds $(FUZZ_SECONDS) $(FUZZ_TARGETS)

test-threads:
	$(call build_with,build/threads,$(CLANG_FLAGS) -fsanitize=thread,$(CLANG),race test_scheduler)
	tests/threads/run build/threads $(THREAD_MODELS)

test-kernels:
	$(call build_with,build/fuzz,$(CLANG_FLAGS) $(FUZZ_FLAGS),$(CLANG),tilewave)
	$(call build_with,build/aarch64,-O1,-DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake,tilewave)
	TILEWAVE=build/fuzz/tilewave TILEWAVE_AARCH64=build/aarch64/tilewave $(TOOLS)/pytest --numprocesses $(JOBS) tests/kernels

# The SYCL export, compiled by DPC++ and run on the processor.
test-sycl:
	@scripts/setup build test sycl
	@$(MAKE) all
	PATH="$(CURDIR)/.venv-sycl/bin:$$PATH" $(TOOLS)/pytest --numprocesses $(JOBS) tests/cli/test_export_sycl.py

lint:
	@scripts/setup build test lint
	@$(TOOLS)/clang-format --dry-run --Werror $(C_FILES)
	$(TOOLS)/ruff format --check
	$(TOOLS)/ruff check
	$(TOOLS)/mypy
	cmake -S . -B build/lint -DTILEWAVE_WERROR=ON -DCMAKE_BUILD_TYPE=None
	cmake --build build/lint --parallel $(JOBS) --target tilewave
	$(TOOLS)/python scripts/tidy.py build/lint --jobs $(JOBS)

format:
	@scripts/setup lint
	@$(TOOLS)/clang-format -i $(C_FILES)
	$(TOOLS)/ruff format

# For example: make bench ARGS='heat2d swe --peers plain,devito --threads 4'
bench:
	@scripts/setup build peers
	@$(MAKE) all
	.venv-peers/bin/python bench/run.py $(ARGS)

# bench/NAME.py, such as bench-solvers; docs/performance.md names the rest. The peers get an environment of their own.
bench-%:
	@scripts/setup build peers
	@$(MAKE) all
	.venv-peers/bin/python bench/$*.py $(ARGS)

clean:
	rm -rf build
