# Keeps what is particular to a CPU within that CPU's folders.
.PHONY: lint-registers
lint: lint-registers

lint-registers:
	$(call say,LINT)
	$(Q)tools/check-registers
