PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint gpu-check

demo: .venv/installed
	$(BIN)/maritime-detr demo

test: .venv/installed
	$(BIN)/python -m pytest

test-slow: .venv/installed
	$(BIN)/python -m pytest -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Without a GPU its tests are skipped and the benchmarks run on the CPU. To use an environment
# that is already set up, run tools/gpu_check.sh there.
gpu-check: .venv/installed
	PYTHON=$(BIN)/python tools/gpu_check.sh

# mmcv-lite brings the OpenCV build that needs libGL. A server without it gets the headless one.
.venv/installed: pyproject.toml setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e ".[dev]"
	$(BIN)/python -c "import cv2" 2>/dev/null || \
		$(BIN)/python -m pip install --force-reinstall --no-deps opencv-python-headless
	touch $@
