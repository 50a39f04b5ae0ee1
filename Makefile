# make.py does the work, so that it is the same on systems without make.
PYTHON ?= python3
PROFILE ?= quick
TASKS := book pdf setup status lab from-lab test lint install constraints pins clean

.PHONY: $(TASKS)
.NOTPARALLEL:
$(TASKS):
	@$(PYTHON) make.py $@ "PROFILE=$(PROFILE)" "LAB_OPTIONS=$(LAB_OPTIONS)"
