# Testing the build for arm64 on an x86-64 machine, under QEMU.
#   make test-arm64-core   the guests' tests that have the tag arm64_core, on one kernel
#   make test-arm64        all of them, also with pages of 16 KB; and tests/arm64
ARM64_TEST := BUILD=build/arm64 VM_TIMEOUT=1800 tools/test

.PHONY: arm64 test-arm64-core test-arm64
arm64:
	$(Q)$(MAKE) --no-print-directory ARCH=arm64 BUILD=build/arm64 all dist
	$(Q)tools/vm -a arm64 -k 6.1 -d

test-arm64-core: arm64
	$(Q)VM_FLAGS='-a arm64 -k 6.1 -t arm64_core' $(ARM64_TEST) vm

test-arm64: arm64 all
	$(Q)VM_FLAGS='-a arm64 -k 6.1' $(ARM64_TEST) vm
	$(Q)VM_FLAGS='-a arm64 -k 6.12-16k' $(ARM64_TEST) vm
	$(Q)tools/test arm64
