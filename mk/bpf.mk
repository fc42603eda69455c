# The BPF objects, which user/capture/objects.c embeds. bpf/compat.h describes the baseline build.
HOST_CC ?= cc
HOST_PKG_CONFIG ?= pkg-config

BPF_SOURCES := bpf/ktally.bpf.c $(wildcard bpf/runtimes/*/*.bpf.c)
BPF_OBJECTS := $(BPF_SOURCES:%.bpf.c=$(BUILD)/%.bpf.o) $(BPF_SOURCES:%.bpf.c=$(BUILD)/%.baseline.o)
BPF_LINK := $(BUILD)/tools/bpf_link

GENERATED += $(BUILD)/gen/objects.inc

$(BPF_LINK): tools/bpf_link.c
	$(call say,CC)
	$(Q)mkdir -p $(@D) && $(HOST_CC) -o $@ $< $$($(HOST_PKG_CONFIG) --cflags --libs libbpf)

# $(call compile_bpf,FLAGS)
define compile_bpf
$(call say,BPF)
$(Q)mkdir -p $(@D) && $(CLANG) $(BPF_CPPFLAGS) $(1) -mcpu=v3 -O2 -g -Wall -Wextra -Werror \
	-fdebug-prefix-map=$(CURDIR)=. -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
$(Q)$(BPF_LINK) $@ $@.full
endef

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c | $(BPF_LINK)
	$(call compile_bpf)

$(BUILD)/bpf/%.baseline.o: bpf/%.bpf.c | $(BPF_LINK)
	$(call compile_bpf,-DBASELINE)

# A folder changes when a runtime is added to it or removed.
$(BUILD)/gen/objects.inc: $(BPF_SOURCES) bpf/runtimes mk/bpf.mk
	$(Q)mkdir -p $(@D) && printf 'OBJECT(%s, %s, "%s")\n' $(foreach object,$(BPF_OBJECTS), \
		$(basename $(basename $(notdir $(object)))) $(if $(filter %.baseline.o,$(object)),1,0) \
		$(object)) > $@

$(BUILD)/user/capture/objects.o: $(BPF_OBJECTS)
