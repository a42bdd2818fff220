.PHONY: figures
figures: | deps-plot
	@PYTHONPATH=mk $(or $(PYTHON),python3) -B -m figures
