# `make bench` runs all of tools/benchmarks, and `make bench NAMES='...'` some.
.PHONY: bench
bench: $(BUILD)/ktally
	$(Q)KTALLY=$(abspath $<) tools/bench $(NAMES)
