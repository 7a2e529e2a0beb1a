PYTHON ?= python3
# To pick one of the versions of torch that requirements.txt allows: make test TORCH="torch==2.11.0"
TORCH ?=
INTEL_MAC := $(PYTHON) -c "import platform as p; exit((p.system(), p.machine()) != ('Darwin', 'x86_64'))"
BIN := .venv/bin

.PHONY: run test check space

run: .venv/app
	$(BIN)/blora serve --open

test: .venv/dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Uploads the last commit, and so nothing private that lies in the checkout.
space: .venv/app
	$(if $(SPACE),,$(error Name the Space: make space SPACE=you/b-lora-studio))
	rm -rf build/space && mkdir -p build/space
	git archive HEAD | tar -x -C build/space --exclude=tests
	$(BIN)/hf upload $(SPACE) build/space . --repo-type space

.venv/app: pyproject.toml requirements.txt
	@if $(INTEL_MAC); then echo "There is no torch for Intel Macs. On Apple silicon, use a Python built for arm64."; exit 1; fi
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(TORCH) --editable .
	touch $@

.venv/dev: .venv/app
	$(BIN)/pip install --editable ".[dev]"
	-command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium
	touch $@
