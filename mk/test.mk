# `make test` runs these suites; TESTS may also name single files. See tools/test.
TESTS ?= unit e2e $(if $(SANITIZE),,vm)

.PHONY: test
test: all unit-tests
	$(Q)BUILD=$(BUILD) tools/test $(TESTS)
