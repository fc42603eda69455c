# `make test-newest` builds ktally with the newest clang and gcc of conda-forge, in build/newest.
# It then loads every BPF program, here and in the guests, and checks some of their stacks. It needs
# micromamba. `make newest` only builds. Remove build/newest to get newer compilers.
NEWEST := build/newest
NEWEST_BIN := $(abspath $(NEWEST))/compilers/bin
# That gcc would otherwise use a C library of its own, and miss this machine's other libraries.
NEWEST_VARIABLES := BUILD=$(NEWEST) CLANG=$(NEWEST_BIN)/clang CC='$(NEWEST_BIN)/gcc --sysroot=/' \
	CFLAGS=-O2 SANITIZE=

.PHONY: newest test-newest

$(NEWEST_BIN)/gcc:
	$(call say,GET)
	$(Q)tools/conda-install $(dir $(NEWEST_BIN)) clang gcc

newest: $(NEWEST_BIN)/gcc
	$(Q)for compiler in clang gcc; do $(NEWEST_BIN)/$$compiler --version | head -n 1; done
	$(Q)$(MAKE) --no-print-directory $(NEWEST_VARIABLES) all

test-newest: newest
	$(Q)BUILD=$(NEWEST) TEST_FILTER='no BPF program needs|stacks are whole in BPF' \
		tools/test tests/e2e/record_cli.bats tests/vm/record.bats
	$(Q)BUILD=$(NEWEST) TEST_TAGS='!long' tools/test tests/e2e/unwind_registers.bats \
		tests/e2e/unwind_stacks.bats
