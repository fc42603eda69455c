# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, built under ASan and UBSan in build/fuzz.
#   make fuzz-NAME FUZZ_SECONDS=600   one target; its corpus is kept between runs
#   make fuzz                         all of them
#   make fuzz-short                   all of them, briefly, from the seeds alone
#   make fuzz-seeds                   only the seeds, unchanged, so that every run is the same
FUZZ_SECONDS ?= 60
FUZZ_BUILD := build/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_HELPERS := $(filter-out %_fuzz.c,$(wildcard tests/fuzz/*.c))
FUZZ_CC ?= $(filter ccache,$(CC)) $(CLANG)
FUZZ_OPTIMIZE ?= -O1
FUZZ_FLAGS := $(FUZZ_OPTIMIZE) -g -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer
FUZZ_SHORT := $(FUZZ_NAMES:%=fuzz-short-%)
FUZZ_SEEDS := $(FUZZ_NAMES:%=fuzz-seeds-%)
FUZZ_LONG := $(FUZZ_NAMES:%=fuzz-%)

.PHONY: fuzz fuzz-short fuzz-seeds $(FUZZ_LONG) $(FUZZ_SHORT) $(FUZZ_SEEDS)
fuzz: $(FUZZ_LONG)
fuzz-short: $(FUZZ_SHORT)
fuzz-seeds: $(FUZZ_SEEDS)

$(FUZZ_LONG): fuzz-%: $(FUZZ_BUILD)/%_fuzz $(BUILD)/ktally
	$(Q)KTALLY=$(abspath $(BUILD)/ktally) tools/fuzz $< -max_total_time=$(FUZZ_SECONDS)

$(FUZZ_SHORT): fuzz-short-%: $(FUZZ_BUILD)/%_fuzz $(BUILD)/ktally
	$(Q)KTALLY=$(abspath $(BUILD)/ktally) tools/fuzz --fresh $< -seed=1 -runs=20000 -max_total_time=3

# libFuzzer's time limit is on the wall, and CI runs this at the lowest priority.
$(FUZZ_SEEDS): fuzz-seeds-%: $(FUZZ_BUILD)/%_fuzz $(BUILD)/ktally
	$(Q)KTALLY=$(abspath $(BUILD)/ktally) tools/fuzz --fresh $< -runs=0 -timeout=1200

$(FUZZ_BUILD)/%.o: %.c | generated
	$(call say,CC)
	$(Q)mkdir -p $(@D) && $(FUZZ_CC) $(ALL_CPPFLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link \
		-MD -MP -c -o $@ $<

$(BUILD)/tests/fuzz/%.o: WARNINGS += -Wno-missing-prototypes

# A trial link of the plain build tells which objects a target needs, and only those are built
# again. An ordinary archive would not keep their folders.
$(FUZZ_BUILD)/%.objects: $(BUILD)/tests/fuzz/%_fuzz.o $(FUZZ_HELPERS:%.c=$(BUILD)/%.o) $(ARCHIVE)
	$(Q)mkdir -p $(@D) && rm -f $@.a
	$(Q)$(AR) qcsT $@.a $(abspath $(FUZZ_HELPERS:%.c=$(BUILD)/%.o) \
		$(filter-out $(BUILD)/user/cli/%,$(OBJECTS)))
	$(Q)$(LD) -r -t -t -o $@.o $< $@.a > $@.trace
	$(Q)sed -nE 's#.*$(BUILD)/((user|tests)/.*\.o)$$#$(FUZZ_BUILD)/\1#p; t; /\.pb-c\.o$$/s#.*/#$(BUILD)/gen/#p' \
		$@.trace > $@
	$(Q)rm $@.a $@.o $@.trace

# Locked, because targets share most of their objects.
$(FUZZ_BUILD)/%_fuzz: $(FUZZ_BUILD)/%.objects
	$(Q)flock $(FUZZ_BUILD) $(MAKE) --no-print-directory -s $$(cat $<)
	$(call say,LINK)
	$(Q)$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ @$< $(ALL_LIBS)

-include $(shell find $(FUZZ_BUILD) -name '*.d' 2>/dev/null)
