# `make dist` writes build/dist/ktally-x86_64, or with ARCH=arm64 build/dist/ktally-arm64. It is
# linked statically, so it runs on any Linux, whatever C library that has. It has all commands but
# the agent, and cannot fetch from debuginfod: both would need libraries for HTTP and TLS.
DIST_DIR ?= build/dist
DIST := $(DIST_DIR)/ktally-$(ARCH)
DIST_LIBS = $(shell $(PKG_CONFIG) --static --libs $(CLI_PACKAGES) $(LIB_PACKAGES) ncursesw) $(LIB_LIBS)

.PHONY: dist
dist: $(DIST)

# These are compiled once more, because otherwise they would load libraries at run time.
STATIC_SOURCES := user/binaries/debuginfod.c user/capture/users.c user/cli/screen.c \
	user/code/disassembler.c

$(BUILD)/dist/%.o: %.c $(BUILD)/%.o
	$(call say,CC)
	$(Q)mkdir -p $(@D) && $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -DLINKED_STATICALLY -c -o $@ $<

# The first objects take the place of their namesakes in the archive. The function names stay, so that
# ktally can profile itself. The linker warns of each function that needs the host's C library after
# all, such as getpwnam(). libtraceevent refers to dlopen(), but only for plugins, which are not used.
$(DIST): $(STATIC_SOURCES:%.c=$(BUILD)/dist/%.o) $(filter-out %/screen.o,$(CLI_OBJECTS)) $(ARCHIVE)
	$(if $(SANITIZE),$(error The sanitizers cannot be linked statically: leave out SANITIZE))
	$(call say,LINK)
	$(Q)mkdir -p $(@D) && $(CC) $(ALL_LDFLAGS) -static-pie -o $@ $^ \
		-Wl,--strip-debug,--gc-sections,--fatal-warnings,--wrap=dlopen,--defsym=__wrap_dlopen=abort \
		-Wl,--start-group $(DIST_LIBS) -Wl,--end-group
