# make compare BASE=REVISION. Make turns every failure into 2, so `git bisect run` takes the script.

.PHONY: compare
compare:
	@MAKE="$(MAKE)" BUILD="$(BUILD)" mk/compare.sh $(if $(ROUNDS),--rounds "$$ROUNDS") \
	    $(if $(THRESHOLD),--threshold "$$THRESHOLD") $(if $(MARKDOWN),--markdown) -- "$$BASE" $(ARGS)
