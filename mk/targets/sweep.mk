.PHONY: sweep
sweep: $(BUILD)/kzoo
	@$(BUILD)/kzoo sweep $(ARGS)
