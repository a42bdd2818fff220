# make tuned-table CARD=h100: tunes the zoo on this host's GPU, and writes the table that libkzoo ships
# for it. The search has a database of its own, so a second `make` resumes it.

TUNED_DB = $(BUILD)/tuned-$(CARD).db
TUNED_DEVICE ?= 0
TUNED_FOLDER ?= results/tuned

.PHONY: tuned-table
tuned-table: $(BUILD)/kzoo
	$(if $(CARD),,$(error name the table: make tuned-table CARD=h100))
	@KZOO_TUNED=none $(BUILD)/kzoo tune --device $(TUNED_DEVICE) --db $(TUNED_DB) $(ARGS)
	@$(BUILD)/kzoo winners --device $(TUNED_DEVICE) --db $(TUNED_DB) --table $(TUNED_FOLDER)/$(CARD).txt
