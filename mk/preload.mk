# libktally-alloc.so, which runs inside other programs. So it is never sanitized, and binds all its
# symbols at once: the loader must not have to work, and perhaps allocate, inside malloc().
PRELOAD := $(BUILD)/libktally-alloc.so

all: $(PRELOAD)

$(PRELOAD): $(wildcard user/preload/*.[ch])
	$(call say,LINK)
	$(Q)mkdir -p $(@D) && $(CC) -std=gnu11 -D_GNU_SOURCE -iquote user $(WARNINGS) -O2 -fPIC \
		-fvisibility=hidden -fno-builtin -fsemantic-interposition -shared \
		-Wl,-z,now,-soname,$(@F) -o $@ $(filter %.c,$^)

# ktally carries a copy, for the commands that it starts.
$(BUILD)/user/capture/heap_library.o: $(PRELOAD)
$(BUILD)/user/capture/heap_library.o: private ALL_CPPFLAGS += -Wa,-I$(BUILD)

.PHONY: install-preload
install: install-preload
install-preload: $(PRELOAD)
	$(Q)install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $<
