# Every target sets up what it needs, in .venv. Another interpreter: make PYTHON=python3.13 test
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint clean

demo: $(VENV)/.product
	$(BIN)/python examples/make_ferry_table.py demo
	$(BIN)/featwright train demo/made_up_bookings.csv --target no_show \
		--test demo/made_up_new_bookings.csv --out demo/run
	$(BIN)/python examples/make_shop_tables.py demo
	$(BIN)/featwright train demo/made_up_customers.csv --target returns --effort quick \
		--related orders=demo/made_up_orders.csv --related products=demo/made_up_products.csv \
		--test demo/made_up_new_customers.csv --out demo/shop-run

test: $(VENV)/.tools
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf $(VENV) demo dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Featwright needs Python 3.11 or newer.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ $(VENV)/.product
