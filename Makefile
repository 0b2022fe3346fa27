PYTHON ?= python3
# Neighbouring tests share kernels, and work stealing keeps them in one process.
PARALLEL = --numprocesses=auto --maxprocesses=4 --dist=worksteal
# Many tests start Python, which would otherwise compile the package each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint bench clean

demo: .venv-demo/ready
	.venv-demo/bin/fastmetrics score examples/cancer.csv --truth malignant --pred logistic --pred forest \
		--baseline forest --ci 0.95
	.venv-demo/bin/fastmetrics score examples/diabetes.csv --truth progression --pred ridge --pred forest --by sex
	.venv-demo/bin/python examples/demo.py

# With THOROUGH=1, sweeps make more random calls and try every combination.
test: .venv/ready
	.venv/bin/pytest $(PARALLEL)

# The oldest version of each library that pyproject.toml allows, with every array access in kernels checked.
test-oldest: .venv-oldest/ready
	THOROUGH=1 NUMBA_BOUNDSCHECK=1 .venv-oldest/bin/pytest $(PARALLEL)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/pytest --quiet tests/check_types.py

bench: .venv-bench/ready
	.venv-bench/bin/pytest bench --benchmark-quiet --benchmark-json=speed.json
	.venv-bench/bin/python -m bench.tables speed.json --write

clean:
	rm -rf .venv .venv-*

.venv/ready: PACKAGES = -e '.[all]' --group test --group lint
.venv-demo/ready: PACKAGES = '.[cli]'
.venv-demo/ready: $(wildcard fastmetrics/*.py fastmetrics/*/*.py fastmetrics/*/*/*.py)
.venv-oldest/ready: PACKAGES = -e '.[all]' --group test --group oldest
.venv-bench/ready: PACKAGES = -e '.[all]' --group bench $(if $(PEERS),--group peers)

%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet 'pip>=25.1'
	$*/bin/pip install --quiet $(PACKAGES)
	touch $@
