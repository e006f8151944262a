.PHONY: bench bench-page

$(BUILD)/bench/%: $(call objects,program,bench/%.c $(ANALYSER_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(ANALYSER_LIBS) -o $@

bench-page: all $(BUILD)/bench/long_trace
	@scripts/install-packages test
	PYTHONPATH=$$(scripts/test-env browser)/site-packages $(TOOLS)/python bench/page.py $(PROGRAM) $(BUILD)/bench/long_trace

bench: all bench-page $(BUILD)/bench/replay
	rm -rf $(BUILD)/bench/traces
	seconds=$$($(PROGRAM) run --sim 24G -o $(BUILD)/bench/traces -- $$(scripts/test-env torch-2.11.0)/bin/python bench/train.py 500) && \
		$(BUILD)/bench/replay $(BUILD)/bench/traces $$seconds
	python3 bench/attach.py $(PROGRAM) $$(scripts/test-env torch-2.11.0)/bin/python
