# The short way in. Meson does the building; scripts/ does the rest.
PREFIX ?= /usr/local
PYTHON = /usr/bin/python3

# These reach the shell as variables, so that a path may hold any character.
export PREFIX
override DESTDIR := $(if $(DESTDIR),$(shell realpath -ms -- '$(subst ','\'',$(DESTDIR))'))
export DESTDIR
CHOOSE_PREFIX = meson configure build --prefix="$$(realpath -ms -- "$$PREFIX")" >/dev/null

.PHONY: all setup demo test test-races test-fresh test-systems test-kernel-dwarf lint format bench fuzz soak endurance storm differential install uninstall deb bundle clean units
.NOTPARALLEL:

all: build/build.ninja
	@ninja -C build

build/build.ninja:
	@scripts/install-packages --check build
	meson setup build

setup:
	@scripts/install-packages build

demo:
	@scripts/install-packages build demo
	@$(MAKE) --no-print-directory all
	@scripts/demo

# Warnings are errors here alone. One from a new compiler must not stop a later `make install`.
units: build/build.ninja
	@meson configure build -Dtests=true -Dwerror=true >/dev/null
	@ninja -C build || { meson configure build -Dwerror=false >/dev/null; false; }

test:
	@scripts/install-packages build demo bench test
	@$(MAKE) --no-print-directory units
	@$(PYTHON) scripts/check.py lint units sanitized end-to-end

# It downloads the kernel's debug package, which is too large for `make test`.
test-kernel-dwarf:
	@scripts/install-packages build bench test
	@$(MAKE) --no-print-directory all
	@$(PYTHON) -m pytest -q tests/kernel/kernel_dwarf.py

test-races:
	@scripts/install-packages build bench test
	@$(MAKE) --no-print-directory all
	@scripts/race-check

test-fresh:
	@scripts/install-packages fresh
	rm -rf build/fresh
	@tools/fresh-debian build/fresh

# make test-systems SYSTEMS=sid tries one.
SYSTEMS ?= bullseye trixie sid
test-systems: bundle
	@scripts/install-packages fresh
	rm -rf build/systems
	@for release in $(SYSTEMS); do tools/fresh-debian --release $$release build/systems/$$release || exit; done

lint:
	@scripts/install-packages build demo bench test
	@$(MAKE) --no-print-directory units
	@$(PYTHON) scripts/check.py lint

format:
	@$(PYTHON) scripts/check.py --reformat

# make bench BENCH='hit resolve' picks benchmarks; BENCH=--list names them.
bench:
	@scripts/install-packages build bench
	@$(MAKE) --no-print-directory all
	@$(PYTHON) -m bench $(BENCH)

# make fuzz FUZZ='elf ring --seconds 60' is shorter.
fuzz:
	@scripts/install-packages build bench test
	@$(MAKE) --no-print-directory all
	@$(PYTHON) scripts/fuzz.py $(FUZZ)

# make soak SOAK='--cycles 500 --kills 100 --seed 7' is shorter.
soak:
	@scripts/install-packages build test
	@$(MAKE) --no-print-directory all
	@$(PYTHON) tools/soak.py $(SOAK)

# make endurance ENDURANCE='--seconds 60' is shorter.
endurance:
	@scripts/install-packages build
	@$(MAKE) --no-print-directory all
	@$(PYTHON) tools/endurance.py $(ENDURANCE)

# make storm STORM='--hits 50000000 --recordings 20 --seed 7' is shorter.
storm:
	@scripts/install-packages build
	@$(MAKE) --no-print-directory all
	@$(PYTHON) tools/storm.py $(STORM)

# make differential DIFFERENTIAL='semver --cache build/differential --pairs 0' is shorter.
differential:
	@scripts/install-packages build differential
	@$(MAKE) --no-print-directory all
	@$(PYTHON) -m tools.differential $(DIFFERENTIAL)

install: all
	@$(CHOOSE_PREFIX)
	meson install -C build

uninstall: all
	@$(CHOOSE_PREFIX)
	@scripts/uninstall

deb:
	@scripts/install-packages build package
	@scripts/build-package

bundle:
	@scripts/install-packages build
	@$(MAKE) --no-print-directory all
	@$(PYTHON) packaging/bundle/pack.py build

clean:
	rm -rf build
