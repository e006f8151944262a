# The simulated GPU. Defines SIM_LIBS, SIM_SMI, SIM_LAUNCH_SOURCES and SIM_LINK for the Makefile that includes it.

SIM_DIR := $(BUILD)/lib/vramtrace/sim
SIM_OBJ := $(BUILD)/obj/sim

SIM_CUDAS := 9.0 10.0 10.2 11.0 12 13
SIM_RUNTIMES := $(addprefix $(SIM_DIR)/libcudart.so.,$(SIM_CUDAS))
SIM_PRELOADS := $(addprefix $(SIM_DIR)/libcudart-sim.so.,$(SIM_CUDAS))
SIM_LIBS := $(SIM_RUNTIMES) $(SIM_PRELOADS) \
	$(addprefix $(SIM_DIR)/,libcuda.so.1 libnvidia-ml.so.1 $(foreach name,sim probe redirect lazy planning,libvramtrace-$(name).so))
SIM_SMI := $(SIM_DIR)/bin/nvidia-smi
SIM_LAUNCH_SOURCES := src/sim/launch.c src/sim/options.c
SIM_LINK := -L$(SIM_DIR) -l:libcudart.so.13 -l:libcuda.so.1

sim_objects = $(patsubst src/sim/%.c,$(SIM_OBJ)/%.o,$(wildcard $(patsubst %,src/sim/%.c,$(1))))

SIM_COMMON := $(call sim_objects,common/state common/calls)
SIM_RUNTIME := $(filter-out %/versioned.o,$(call sim_objects,runtime/* common/client common/errors))

# These libraries load into programs that were not built with a sanitizer, so they never use one.
SIM_COMPILE = $(CC) $(CPPFLAGS) $(filter-out -fsanitize%,$(CFLAGS)) -fPIC -fvisibility=hidden -pthread -c $< -o $@

# -Bsymbolic-functions: the resolver must return the driver's own functions, not those of a preloaded tool.
SIM_SHARE = $(CC) $(filter-out -fsanitize%,$(LDFLAGS)) -shared -pthread -Wl,-soname,$(@F) -Wl,-Bsymbolic-functions \
	-Wl,-z,defs $^ -ldl -o $@

$(SIM_OBJ)/%.o: src/sim/%.c
	@mkdir -p $(@D)
	$(SAY)$(SIM_COMPILE)

$(SIM_OBJ)/values/scripts.o $(SIM_OBJ)/probe/probe.o $(SIM_OBJ)/probe/settings.o $(SIM_OBJ)/results/start.o: $(wildcard src/sim/*/*.py)

SIM_VERSIONED := $(patsubst %,$(SIM_OBJ)/runtime/versioned-%.o,$(SIM_CUDAS))
$(SIM_VERSIONED): $(SIM_OBJ)/runtime/versioned-%.o: src/sim/runtime/versioned.c
	@mkdir -p $(@D)
	$(SAY)$(SIM_COMPILE) -DRUNTIME_MAJOR=$(basename $*) -DRUNTIME_MINOR=0$(subst .,,$(suffix $*))

# --default-symver makes the soname the version of every symbol, as in the real runtimes.
$(SIM_RUNTIMES): $(SIM_DIR)/libcudart.so.%: $(SIM_OBJ)/runtime/versioned-%.o $(SIM_RUNTIME) $(SIM_COMMON)
	@mkdir -p $(@D)
	$(SAY)$(SIM_SHARE) -Wl,--default-symver

$(SIM_PRELOADS): $(SIM_DIR)/libcudart-sim.so.%: $(SIM_DIR)/libcudart.so.%
	$(SAY)ln -sf $(<F) $@

$(SIM_DIR)/libcuda.so.1: $(call sim_objects,driver/* common/ledger common/errors) $(SIM_COMMON)
	@mkdir -p $(@D)
	$(SAY)$(SIM_SHARE)

$(SIM_DIR)/libnvidia-ml.so.1: $(call sim_objects,nvml/* common/ledger) $(SIM_COMMON)
	@mkdir -p $(@D)
	$(SAY)$(SIM_SHARE)

$(SIM_DIR)/libvramtrace-sim.so: $(call sim_objects,libraries/* values/* common/client common/errors) $(SIM_COMMON)
	@mkdir -p $(@D)
	$(SAY)$(SIM_SHARE)

$(SIM_DIR)/libvramtrace-probe.so: $(call sim_objects,probe/* results/*)
	@mkdir -p $(@D)
	$(SAY)$(SIM_SHARE)

$(SIM_DIR)/libvramtrace-redirect.so: $(call sim_objects,redirect/*)
	@mkdir -p $(@D)
	$(SAY)$(SIM_SHARE)

$(SIM_DIR)/libvramtrace-lazy.so: $(call sim_objects,lazy/*)
	@mkdir -p $(@D)
	$(SAY)$(SIM_SHARE)

$(SIM_DIR)/libvramtrace-planning.so: $(call sim_objects,planning/* common/state)
	@mkdir -p $(@D)
	$(SAY)$(SIM_SHARE)

$(SIM_SMI): $(call sim_objects,smi/* nvml/* common/ledger) $(SIM_COMMON)
	@mkdir -p $(@D)
	$(SAY)$(CC) $(filter-out -fsanitize%,$(LDFLAGS)) -pthread $^ -ldl -o $@

-include $(wildcard $(SIM_OBJ)/*/*.d)
