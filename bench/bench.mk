RECORDER_BENCHMARKS := $(addprefix bench-,time instructions size long-run threads)
.PHONY: bench bench-recorder bench-page bench-replay bench-attach bench-snapshot bench-scaling bench-ranks bench-names bench-fix bench-ahead bench-tools $(RECORDER_BENCHMARKS)

BENCH_PYTHON = $$(scripts/test-env torch-2.11.0)/bin/python

# One after another, even under -j.
bench:
	for name in page replay attach snapshot scaling ranks names fix ahead recorder; do $(MAKE) --no-print-directory bench-$$name || exit; done

$(BUILD)/bench/%: $(call objects,program,bench/%.c $(ANALYSER_SOURCES))
	@mkdir -p $(@D)
	$(SAY)$(CC) $(LDFLAGS) $^ $(ANALYSER_LIBS) -o $@

$(BUILD)/bench/%.so: bench/%.c
	@mkdir -p $(@D)
	$(SAY)$(CC) -D_GNU_SOURCE $(CFLAGS) -shared -fPIC $< -o $@

$(BUILD)/bench/libc10_cuda.so: bench/stand_in.c bench/stand_in.h $(SIM_LIBS)
	@mkdir -p $(@D)
	$(SAY)$(CC) $(CFLAGS) -shared -fPIC -Wl,-soname,$(@F) $< $(SIM_LINK) -o $@

$(BUILD)/bench/long_job: bench/long_job.c $(BUILD)/bench/libc10_cuda.so
	$(SAY)$(CC) -D_GNU_SOURCE -Isrc -Iinclude $(CFLAGS) -pthread $^ -Wl,-rpath,'$$ORIGIN',-rpath-link,$(SIM_DIR) -o $@

bench-tools: all $(patsubst %,$(BUILD)/bench/%.so,counter switch network) $(BUILD)/bench/long_job
	@scripts/install-packages bench

bench-recorder: bench-tools
	@python3 bench/recorder.py $(BUILD) $(BENCH_PYTHON)

$(RECORDER_BENCHMARKS): bench-%: bench-tools
	@python3 bench/recorder.py $(BUILD) $(BENCH_PYTHON) $*

bench-page: all $(BUILD)/bench/long_trace
	@scripts/install-packages test browser
	PYTHONPATH=$$(scripts/test-env browser)/site-packages $(TOOLS)/python bench/page.py $(PROGRAM) $(BUILD)/bench/long_trace

bench-replay: all $(BUILD)/bench/replay
	rm -rf $(BUILD)/bench/traces
	seconds=$$($(PROGRAM) run --sim 24G -o $(BUILD)/bench/traces -- $(BENCH_PYTHON) bench/train.py 500) && \
		$(BUILD)/bench/replay $(BUILD)/bench/traces $$seconds

bench-attach: all
	python3 bench/attach.py $(PROGRAM) $(BENCH_PYTHON)

bench-snapshot: all
	python3 bench/snapshot.py $(PROGRAM) $(BENCH_PYTHON)

bench-scaling: all
	python3 bench/scaling.py $(PROGRAM) $(BENCH_PYTHON)

bench-ranks: all $(BUILD)/bench/long_trace
	python3 bench/ranks.py $(PROGRAM) $(BUILD)/bench/long_trace $(BENCH_PYTHON)

bench-names: all
	python3 bench/names.py $(PROGRAM) $(BENCH_PYTHON)

bench-fix: all
	PYTHONPATH=$$(scripts/test-env models trl lightning | sed 's|$$|/site-packages|' | paste -sd:) python3 bench/fix.py $(PROGRAM) $(BENCH_PYTHON)

bench-ahead: all
	PYTHONPATH=$$(scripts/test-env models)/site-packages python3 bench/ahead.py $(PROGRAM) $(BENCH_PYTHON)
