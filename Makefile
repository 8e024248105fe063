PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet

.PHONY: install demo test lint

install: .venv/installed

# mmcv asks for the desktop build of OpenCV, which overwrites the headless one and needs libGL.
.venv/installed: setup.cfg setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) install torch==2.14.1 torchvision==0.29.1
	$(PIP) install --editable ".[all,dev]"
	$(PIP) install --force-reinstall --no-deps "$$($(PIP) freeze | grep opencv-python-headless)"
	touch $@

demo: install
	$(BIN)/python train.py model=pollen_lite schedule.max_minutes=3

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
