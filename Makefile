# make          build/bin/vramtrace and build/lib/libvramtrace.so
# make install  into PREFIX (/usr/local), below DESTDIR; packaging/packaging.mk has the wheel and aarch64
# make demo     a leaky program on the simulated GPU
# make check    about a minute: unit tests, stored traces, C jobs, and the linters on the files that have changed
# make test     all but the longest, which are in test-matrix; PYTEST='-k name' picks some tests, and installs only what they need
# make test-accuracy  the simulator against all figures from real cards; ACCURACY='job-*' picks some
# make samples  stores anew the reports of the traces in tests/samples
# make bench    every benchmark; docs/contributing/benchmarks.md lists them
# make fuzz     libFuzzer on the trace reader, for FUZZ_SECONDS; FUZZ_SEEDS=DIR adds traces to start from
# make lint     clang-format, clang-tidy, ruff, mypy and Biome; clang-tidy's passes are remembered beside the downloads
# WERROR=1 turns warnings into errors, and V=1 prints whole commands.

BUILD ?= build
OPTIMIZE ?= -O2 -g
override CPPFLAGS += -D_GNU_SOURCE -Isrc -Iinclude -MMD -MP
override CFLAGS += -std=c11 $(OPTIMIZE) -Wall -Wextra $(if $(WERROR),-Werror)

SAY = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo '  $(@:$(BUILD)/%=%)';))

PROGRAM := $(BUILD)/bin/vramtrace
RECORDER := $(BUILD)/lib/libvramtrace.so
DEMO := $(BUILD)/lib/vramtrace/demo

.PHONY: all demo check lint-changed samples test test-accuracy test-slurm unit-test lint format python-layouts resolver-steps clean
.DELETE_ON_ERROR:
all:

include src/sim/sim.mk

EDITOR_FILES := $(patsubst src/fix/%,$(BUILD)/lib/vramtrace/%,$(wildcard src/fix/editor/*.py src/fix/editor/*/*.py))

all: $(PROGRAM) $(RECORDER) $(SIM_LIBS) $(SIM_SMI) $(DEMO) $(EDITOR_FILES)

$(BUILD)/lib/vramtrace/editor/%: src/fix/editor/%
	@install -D -m 644 $< $@

RECORDER_SOURCES := $(wildcard src/record/*/*.c src/frameworks/known/*.c) src/record/hooks/entry.S $(addprefix src/base/,command.c harmless.c secrets.c size.c system.c vocabulary.c) \
	$(addprefix src/trace/,file_system.c header.c location.c options.c records.c slots.c spool.c supervisor.c writer.c)
ANALYSER_FOLDERS := base trace frameworks frameworks/known import sites state passes compact run views replay diagnose diagnose/* render render/*
ANALYSER_SOURCES := $(filter-out src/render/fit/%,$(wildcard $(ANALYSER_FOLDERS:%=src/%/*.c))) src/render/html/files.S
ATTACH_SOURCES := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null || echo x86_64-)), \
	$(filter-out %/unsupported.c,$(wildcard src/attach/*.c)),src/attach/target.c src/attach/unsupported.c)
PROGRAM_SOURCES := $(ANALYSER_SOURCES) $(ATTACH_SOURCES) $(wildcard src/launch/*.c src/trial/*.c src/fix/*.c src/render/fit/*.c src/cli/*.c) $(SIM_LAUNCH_SOURCES)
ANALYSER_LIBS := -ldw -lelf -lzstd -ljansson -lncursesw -lstdc++ -lm

objects = $(patsubst %,$(BUILD)/obj/$(1)/%.o,$(2))

# Included files are made before anything else, so the packages are there before the first compile.
PREPARE ?= scripts/install-packages build
ifneq ($(filter-out clean uninstall,$(or $(MAKECMDGOALS),all)),)
include $(BUILD)/packages.mk
endif
$(BUILD)/packages.mk: scripts/install-packages
	@CC='$(CC)' $(PREPARE)
	@mkdir -p $(@D) && touch $@

# -fexceptions: PyTorch's errors unwind through the recorder, which has state to restore.
$(BUILD)/obj/record/%.o: %
	@mkdir -p $(@D)
	$(SAY)$(CC) $(CPPFLAGS) $(CFLAGS) -DIN_RECORDER -fPIC -fvisibility=hidden -fno-plt -ftls-model=initial-exec -fexceptions -c $< -o $@

$(BUILD)/obj/program/%.o: %
	@mkdir -p $(@D)
	$(SAY)$(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(foreach kind,program unit,$(call objects,$(kind),src/render/html/files.S)): $(wildcard src/render/html/page/*)

$(call objects,record,src/record/torch/baseline.c $(wildcard src/record/census/*.c)): $(wildcard src/record/*/*.py)

# nodelete: the job keeps pointers to our functions. The run paths let a bundle carry its own libraries.
$(RECORDER): $(call objects,record,$(RECORDER_SOURCES)) src/record/exports.map
	@mkdir -p $(@D)
	$(SAY)$(CC) $(LDFLAGS) -shared -pthread -Wl,-soname,$(@F),--version-script=src/record/exports.map,-z,defs,-z,now,-z,nodelete \
		-Wl,-rpath,'$$ORIGIN/vramtrace' $(filter %.o,$^) -ldl -o $@

$(PROGRAM): $(call objects,program,$(PROGRAM_SOURCES))
	@mkdir -p $(@D)
	$(SAY)$(CC) $(LDFLAGS) -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/vramtrace' $^ $(ANALYSER_LIBS) -ldl -pthread -o $@

$(DEMO): examples/demo.c $(SIM_LIBS)
	@cp $< $(@D)
	$(SAY)$(CC) $(CFLAGS) $(LDFLAGS) -O0 -g -fdebug-prefix-map="$$PWD"='/$$ORIGIN' $< $(SIM_LINK) -o $@

demo:
	@$(MAKE) -s -j$$(nproc) all
	@$(PROGRAM) demo

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -O1
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
.SECONDARY:

$(BUILD)/obj/unit/%.o: % | $(BUILD)/test-packages
	@mkdir -p $(@D)
	$(SAY)$(CC) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -c $< -o $@

$(BUILD)/test-packages: scripts/install-packages
	@$(subst build,test,$(PREPARE)) && touch $@

$(BUILD)/unit/%: $(call objects,unit,tests/unit/%.c $(UNIT_SUPPORT) $(ANALYSER_SOURCES))
	@mkdir -p $(@D)
	$(SAY)$(CC) $(LDFLAGS) $(SANITIZE) $^ $(ANALYSER_LIBS) -lcmocka -o $@

$(BUILD)/unit/test_findings: $(call objects,unit,src/fix/findings.c)
$(BUILD)/unit/test_slowdown: $(call objects,unit,src/fix/slowdown.c)

unit-test: $(UNIT_TESTS)
	@printf '%s\n' $^ | xargs -P $$(nproc) -n 1 sh -c '$(EMULATOR) $$1 >$$1.log 2>&1 && echo "  $$1 passed" || ! cat $$1.log' -

TEST_PROGRAMS := $(BUILD)/tests/trials
$(BUILD)/tests/%: $(call objects,program,tests/programs/%.c $(filter-out src/cli/%,$(PROGRAM_SOURCES)))
	@mkdir -p $(@D)
	$(SAY)$(CC) $(LDFLAGS) $^ $(ANALYSER_LIBS) -ldl -pthread -o $@

include tests/fuzz/fuzz.mk

PYTHONS := $(addprefix python-3.,6 7 8 9 10 11 12 13 14 15 13t 14t)
TOOLS = $$(scripts/test-env tools)/bin
BIOME = $$(scripts/test-env biome)/bin/biome

# One worker more than cores, since some tests wait. worksteal keeps a file's tests and fixtures on one worker.
RUN_PYTEST = BUILD=$(BUILD) $(TOOLS)/pytest -q -n $$(($$(nproc) + 1)) --maxprocesses 6 --dist worksteal

# A test installs what it needs. The whole suite does so beforehand, where no download competes with a test's patience.
test: all $(TEST_PROGRAMS) $(FUZZ_REPLAY) $(if $(PYTEST),,unit-test)
	@scripts/install-packages test $(if $(PYTEST),,browser lint)
	@$(if $(PYTEST),,scripts/test-env tools browser expecttest greenlet notebook lightning numba diffusers gguf llama.cpp \
		torch-$(firstword $(RELEASES)) models cuda-11 cuda-12 cuda-13 nvidia-driver $(PYTHONS) >/dev/null)
	$(RUN_PYTEST) $(or $(PYTEST),-m 'not long')

check:
	@scripts/install-packages test lint
	@$(MAKE) -s -j$$(nproc) all $(TEST_PROGRAMS) unit-test lint-changed
	@$(RUN_PYTEST) -m 'not pytorch and not slow' tests/samples tests/native tests/editor

test-accuracy: all
	@folders=$$(scripts/test-env torch-2.11.0 accuracy) && set -f -- $$folders && PYTHONPATH=$$2/site-packages \
		scripts/accuracy --vramtrace $(PROGRAM) --python $$1/bin/python $(ACCURACY)

samples: all
	STORE_SAMPLES=1 $(RUN_PYTEST) tests/samples

# Slurm needs root. It gets a network, a host name and pids of its own, so nothing outside sees it or outlives it. The
# second address is there because glibc resolves no name on a host that has only 127.0.0.1.
test-slurm: all
	@scripts/install-packages test slurm
	@scripts/test-env tools torch-2.11.0 >/dev/null
	$$([ "$$(id -u)" = 0 ] || echo sudo -E) unshare --net --uts --pid --fork --mount-proc sh -c \
		'hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo && PATH=$$PATH:/usr/sbin BUILD=$(BUILD) "$$@"' - \
		$(TOOLS)/pytest -q tests/slurm/under_slurm.py $(PYTEST)

include bench/bench.mk
include packaging/packaging.mk
-include tests/matrix/matrix.mk

ALL_FILES = $(wildcard $(shell git ls-files -co --exclude-standard))
CHANGED_FILES = $(wildcard $(shell git diff --name-only $(SINCE); git ls-files -o --exclude-standard))
SINCE ?= HEAD
FILES = $(ALL_FILES)
C_FILES = $(filter %.c %.h %.cu %.cpp,$(FILES))
PYTHON_FILES = $(filter %.py,$(FILES))
# Programs that need a CUDA toolkit or CPython's headers are formatted but not analysed.
TIDY_FILES = $(filter src/%.c tests/unit/%.c tests/fuzz/%.c examples/%.c bench/%.c,$(FILES))

lint-changed: FILES = $(CHANGED_FILES)
lint lint-changed:
	@scripts/install-packages test lint
	@$(if $(C_FILES),clang-format --dry-run -Werror $(C_FILES))
	@$(if $(TIDY_FILES),scripts/tidy $(TIDY_FILES))
	@$(if $(filter src/render/html/page/%,$(FILES)),$(BIOME) check --error-on-warnings)
	@$(if $(PYTHON_FILES),$(TOOLS)/ruff check -q $(PYTHON_FILES) && $(TOOLS)/ruff format -q --diff $(PYTHON_FILES))
	@$(if $(filter-out tests/%,$(PYTHON_FILES)),$(TOOLS)/mypy $(filter-out tests/%,$(filter %.py,$(ALL_FILES))))

format:
	clang-format -i $(C_FILES)
	$(BIOME) check --write
	$(TOOLS)/ruff format

python-layouts:
	python3 scripts/python_layouts.py $$(scripts/test-env $(PYTHONS) | sed 's|$$|/bin/python|') >src/record/python/layouts.inc

resolver-steps:
	python3 scripts/resolver_steps.py $$(scripts/test-env nvidia-driver)/cuda-compat/libcuda.so.1 >src/sim/driver/steps.inc

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj/record $(BUILD)/obj/program $(BUILD)/obj/unit -name '*.d' 2>/dev/null)
