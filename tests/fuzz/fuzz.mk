# libFuzzer on everything that reads a trace or a snapshot. The tests run the same target on fixed input, as $(FUZZ_REPLAY).

FUZZ_SECONDS ?= 1800
FUZZ_CC ?= clang
FUZZ := $(BUILD)/fuzz
FUZZ_REPLAY := $(FUZZ)/replay
FUZZ_SOURCES := $(addprefix tests/fuzz/,target.c input.c readers.c confinement.c) $(ANALYSER_SOURCES)

.PHONY: fuzz

# Comparisons guide the fuzzer where they are with the file's own bytes. Elsewhere they would take most of its time.
FUZZ_COVERAGE = -fsanitize=fuzzer-no-link $(if $(filter src/trace/% src/import/%,$<),,-fno-sanitize-coverage=trace-cmp)

# clang's pointer-overflow also objects to NULL + 0, the end of an empty array, so it prints and goes on.
FUZZ_SANITIZE = $(SANITIZE) -fsanitize-recover=pointer-overflow

$(BUILD)/obj/fuzzer/%.o: %
	@mkdir -p $(@D)
	$(SAY)$(FUZZ_CC) $(CPPFLAGS) $(CFLAGS) -Wno-missing-field-initializers $(FUZZ_SANITIZE) $(FUZZ_COVERAGE) -c $< -o $@

$(call objects,fuzzer,src/render/html/files.S): $(wildcard src/render/html/page/*)

# A partial link, so that confinement.c takes the analyser's calls and not those of libFuzzer or the sanitizers.
$(BUILD)/obj/fuzzer/confined.o: $(call objects,fuzzer,$(FUZZ_SOURCES))
$(BUILD)/obj/unit/confined.o: $(call objects,unit,$(FUZZ_SOURCES))
$(BUILD)/obj/fuzzer/confined.o $(BUILD)/obj/unit/confined.o:
	$(SAY)$(LD) -r $(addprefix --wrap=,open fopen stat lstat readlink statx access faccessat fstatat openat scandir) $^ -o $@

$(FUZZ)/fuzzer: $(BUILD)/obj/fuzzer/confined.o
	@mkdir -p $(@D)
	$(SAY)$(FUZZ_CC) $(FUZZ_SANITIZE) -fsanitize=fuzzer $^ $(ANALYSER_LIBS) -o $@

$(FUZZ_REPLAY): $(BUILD)/obj/unit/confined.o $(call objects,unit,tests/fuzz/replay.c)
	@mkdir -p $(@D)
	$(SAY)$(CC) $(SANITIZE) $^ $(ANALYSER_LIBS) -o $@

$(FUZZ)/seeds.made: $(PROGRAM) $(RECORDER) $(SIM_LIBS) $(wildcard tests/fuzz/*.py)
	rm -rf $(FUZZ)/seeds
	BUILD=$(BUILD) PYTHONPATH=tests python3 -m fuzz.seeds record $(FUZZ)/seeds
	@touch $@

# libFuzzer searches its list of rare features for each feature, which at the default threshold takes half of its time.
RUN_FUZZER = TMPDIR=/dev/shm UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=allocator_release_to_os_interval_ms=-1 \
	./fuzzer -max_total_time=$(FUZZ_SECONDS) -entropic_scale_per_exec_time=1 -entropic_feature_frequency_threshold=2 \
	-rss_limit_mb=2048 -malloc_limit_mb=256 -timeout=20 -max_len=131072 -artifact_prefix=findings/ -print_final_stats=1 \
	$(FUZZ_FLAGS) corpus seeds

# The corpus is kept from one run to the next. Each of the two fuzzers takes up what the other adds to it.
fuzz: all
	@scripts/install-packages test fuzz
	$(MAKE) $(FUZZ)/fuzzer $(FUZZ_REPLAY) $(FUZZ)/seeds.made
	@mkdir -p $(addprefix $(FUZZ)/,corpus findings)
	$(if $(FUZZ_SEEDS),PYTHONPATH=tests python3 -m fuzz.seeds copy $(FUZZ)/corpus '$(FUZZ_SEEDS)')
	cd $(FUZZ) && { FUZZ_DECODERS_ONLY=1 $(RUN_FUZZER) >decoders.log 2>&1 & decoders=$$!; $(RUN_FUZZER); status=$$?; \
		wait $$decoders || status=1; echo 'The decoders alone, from $(FUZZ)/decoders.log:'; tail -n 6 decoders.log; exit $$status; }

-include $(shell find $(BUILD)/obj/fuzzer -name '*.d' 2>/dev/null)
