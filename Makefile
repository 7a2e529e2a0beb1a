PYTHON ?= python3
# To pick a build of torch, such as the small one without CUDA: make test TORCH="torch==2.13.0"
TORCH ?= torch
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
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(TORCH) --editable .
	touch $@

.venv/dev: .venv/app
	$(BIN)/pip install --editable ".[dev]"
	-command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium
	touch $@
