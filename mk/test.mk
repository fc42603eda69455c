# `make test` runs these suites; TESTS may also name single files. See tools/test.
TESTS ?= unit e2e $(if $(SANITIZE),,vm)

.PHONY: test test-quick test-runtimes test-kubernetes
test: all unit-tests
	$(Q)BUILD=$(BUILD) tools/test $(TESTS)

test-quick: all unit-tests
	$(Q)BUILD=$(BUILD) TEST_JOBS=$${TEST_JOBS:-2} tools/test quick

# Every version of every runtime. The tests of the runtime NAME are in files that start with NAME.
RUNTIME_NAMES = $(basename $(notdir $(wildcard tools/packages/*.conda)))
test-runtimes: all unit-tests
	$(Q)tools/runtimes all
	$(Q)tools/unthreaded-perl
	$(Q)BUILD=$(BUILD) RUNTIME_VERSIONS=all tools/test \
		$(wildcard $(RUNTIME_NAMES:%=tests/unit/%*_test.c) $(RUNTIME_NAMES:%=tests/e2e/%*.bats))

test-kubernetes: all
	$(Q)tools/runtimes helm-4 kubernetes-1.34
	$(Q)BUILD=$(BUILD) tools/test tests/kubernetes/cluster.bats
