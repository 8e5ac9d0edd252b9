BIN := $(CURDIR)/.conda/bin
PYTEST := "$(BIN)/python" -m pytest -n 2 --dist loadgroup

.PHONY: setup demo test test-slow check check-wheel

setup:
	@scripts/setup.sh

demo: setup
	"$(BIN)/quenched" run demo

test: setup
	$(PYTEST)

test-slow: setup
	$(PYTEST) -m slow

check: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

check-wheel: setup
	scripts/check-wheel.sh
