PYTHON ?= python$(shell cat .python-version)
DATA ?= simulated
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
READY := .venv/.ready
REPORTS := $(foreach cohort,nt asd,$(foreach target,FIQ VIQ,report-$(cohort)-$(target)))

.PHONY: book test lab results reports benchmark $(REPORTS)

book: $(READY)
	REGGNN_DATA=$(DATA) $(BIN)/jupyter-book build book/

test: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist worksteal

lab: $(READY)
	$(BIN)/jupyter lab --allow-root notebooks/

results: $(READY)
	$(BIN)/python -m reggnn.experiments
	$(BIN)/python book/headline.py

reports: $(REPORTS)

$(REPORTS): report-%: $(READY)
	mkdir -p runs/reports
	$(BIN)/papermill notebooks/cohort_report.ipynb runs/reports/paper-$*.ipynb \
		-p cohort paper-$(word 1,$(subst -, ,$*)) -p target $(word 2,$(subst -, ,$*))

benchmark: $(READY)
	$(INSTALL) '.[benchmark]'
	$(BIN)/python -m benchmarks

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) '.[book,dask,dev]'
	touch $@
