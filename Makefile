PYTHON ?= python3
# To pick one of the versions of torch that requirements.txt allows: make test TORCH="torch==2.11.0"
TORCH ?=
INTEL_MAC := $(PYTHON) -c "import platform as p; exit((p.system(), p.machine()) != ('Darwin', 'x86_64'))"
BIN := .venv/bin

.PHONY: run test test-long test-platforms check space

run: .venv/app
	$(BIN)/blora serve --open

test: .venv/dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-long: .venv/dev
	$(BIN)/pytest -m "long and not slow" --numprocesses 2 --dist loadfile

# ZeroGPU and Ray. Whoever reaches a cluster can run code on it, so they get a network that has only loopback.
test-platforms: .venv/dev
	RAY_USAGE_STATS_ENABLED=0 HF_HUB_OFFLINE=1 unshare --map-root-user --net \
		sh -c 'ip link set lo up && $(BIN)/pytest -m platform --numprocesses 2 --dist loadfile'

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Uploads the last commit, and so nothing private that lies in the checkout.
space: .venv/app
	$(if $(SPACE),,$(error Name the Space: make space SPACE=you/b-lora-studio))
	rm -rf build/space && mkdir -p build/space
	git archive HEAD | tar -x -C build/space --exclude=tests
	$(BIN)/python -m tools.space build/space $(SPACE) $(if $(HARDWARE),--hardware $(HARDWARE))

.venv/app: pyproject.toml requirements.txt
	@if $(INTEL_MAC); then echo "There is no torch for Intel Macs. On Apple silicon, use a Python built for arm64."; exit 1; fi
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(TORCH) --editable .
	touch $@

.venv/dev: .venv/app
	$(BIN)/pip install --editable ".[dev]"
	-command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium
	touch $@
