# make install, make uninstall    PREFIX and DESTDIR; with a cross CC, EMULATOR runs the program for its man page
# make wheel, make test-wheel     build/dist/vramtrace-*-manylinux_2_28_x86_64.whl, with its own libraries
# make aarch64, make test-aarch64 build/aarch64, cross-compiled, and its tests under qemu

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*VRAMTRACE_VERSION "\(.*\)"/\1/p' include/vramtrace.h)

.PHONY: install uninstall wheel test-wheel aarch64 test-aarch64

$(BUILD)/vramtrace.1: packaging/man-page $(PROGRAM)
	packaging/man-page $(EMULATOR) $(PROGRAM) >$@

$(BUILD)/vramtrace.pc: packaging/vramtrace.pc.in include/vramtrace.h
	sed 's/@VERSION@/$(VERSION)/' $< >$@

# The shell gets the folder as a variable, so that it may hold any character.
install uninstall: export TREE = $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(subst ~/,$(HOME)/,$(PREFIX)),$(PREFIX))

install: all $(BUILD)/vramtrace.1 $(BUILD)/vramtrace.pc
	install -D -t "$$TREE/bin" $(PROGRAM)
	install -D -t "$$TREE/lib" $(RECORDER)
	install -D -t "$$TREE/lib/vramtrace" $(DEMO)
	install -m 644 -t "$$TREE/lib/vramtrace" examples/demo.c
	install -D -t "$$TREE/lib/vramtrace/sim" $(filter-out $(SIM_PRELOADS),$(SIM_LIBS))
	install -D -t "$$TREE/lib/vramtrace/sim/bin" $(SIM_SMI)
	cp -Pf $(SIM_PRELOADS) "$$TREE/lib/vramtrace/sim"
	rm -rf "$$TREE/lib/vramtrace/editor"
	cd src/fix && for file in editor/*.py editor/*/*.py; do install -D -m 644 $$file "$$TREE/lib/vramtrace/$$file" || exit; done
	install -D -m 644 -t "$$TREE/lib/pkgconfig" $(BUILD)/vramtrace.pc
	install -D -m 644 -t "$$TREE/include" include/vramtrace.h
	install -D -m 644 -t "$$TREE/share/man/man1" $(BUILD)/vramtrace.1
	install -D -m 644 -t "$$TREE/share/doc/vramtrace" LICENSE

uninstall:
	rm -f "$$TREE"/bin/vramtrace "$$TREE"/lib/libvramtrace.so "$$TREE"/lib/pkgconfig/vramtrace.pc \
		"$$TREE"/include/vramtrace.h "$$TREE"/share/man/man1/vramtrace.1
	rm -rf "$$TREE"/lib/vramtrace "$$TREE"/share/doc/vramtrace

wheel:
	@scripts/install-packages package
	+packaging/build-wheel $(BUILD)

test-wheel: wheel
	@scripts/install-packages test
	BUILD=$(BUILD) $(TOOLS)/pytest -q -n 2 tests/packaging/wheel_checks.py $(PYTEST)

# Sanitizers do not run under qemu-user.
AARCH64_MAKE = root=$$(packaging/toolchain aarch64) && $(MAKE) BUILD=$(BUILD)/aarch64 PREPARE=true SANITIZE= \
	CC="aarch64-linux-gnu-gcc --sysroot=$$root" EMULATOR="qemu-aarch64-static -L $$root"

aarch64:
	@scripts/install-packages aarch64
	+$(AARCH64_MAKE) all

test-aarch64: aarch64 all
	@scripts/install-packages test
	+$(AARCH64_MAKE) unit-test
	BUILD=$(BUILD) $(TOOLS)/pytest -q -n 2 tests/packaging/aarch64_checks.py $(PYTEST)

# Made beforehand, since several tests install at once.
test: $(BUILD)/vramtrace.1 $(BUILD)/vramtrace.pc
