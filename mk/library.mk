# libktally, static and shared, and the perf_to_profile link. `make install-library` installs the
# library under $(DESTDIR)$(PREFIX).
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
OBJCOPY ?= objcopy

SONAME := libktally.so.0
EXPORTS := user/include/libktally.map

.PHONY: library install-library
all: library $(BUILD)/perf_to_profile
library: $(BUILD)/libktally.a $(BUILD)/$(SONAME)

$(BUILD)/perf_to_profile: | $(BUILD)/ktally
	$(Q)ln -sf ktally $@

# Links the exported functions and all that they need into one object, and makes every other symbol
# local. The static library's internal names then cannot collide with a program's own.
$(BUILD)/libktally.o: $(ARCHIVE) $(EXPORTS)
	$(call say,LD)
	$(Q)$(CC) -r -nostdlib -o $@ $$(sed -n 's/^\t\(ktally_.*\);/-u \1/p' $(EXPORTS)) $(ARCHIVE)
	$(Q)$(OBJCOPY) --localize-hidden $@

$(BUILD)/libktally.a: $(BUILD)/libktally.o
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $<

$(BUILD)/$(SONAME): $(BUILD)/libktally.o $(EXPORTS)
	$(call say,LINK)
	$(Q)$(CC) $(ALL_LDFLAGS) -shared -o $@ $< $(LIB_LIBS) -Wl,-soname,$(SONAME) \
		-Wl,--version-script,$(EXPORTS) -Wl,--no-undefined-version \
		$(if $(SANITIZE),,-Wl,-z,defs)

install-library: library
	install -d '$(DESTDIR)$(INCLUDEDIR)/ktally' '$(DESTDIR)$(LIBDIR)/pkgconfig'
	install -m 644 user/include/ktally/*.h '$(DESTDIR)$(INCLUDEDIR)/ktally'
	install -m 644 $(BUILD)/libktally.a '$(DESTDIR)$(LIBDIR)'
	install -m 644 $(BUILD)/$(SONAME) '$(DESTDIR)$(LIBDIR)/libktally.so.$(VERSION)'
	ln -sf libktally.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libktally.so'
	printf '%s\n' 'prefix=$(PREFIX)' 'libdir=$(LIBDIR:$(PREFIX)/%=$${prefix}/%)' \
		'includedir=$(INCLUDEDIR:$(PREFIX)/%=$${prefix}/%)' '' 'Name: ktally' \
		'Description: Converts recordings to pprof profiles, and drives ftrace' \
		'Version: $(VERSION)' 'Cflags: -I$${includedir}' 'Libs: -L$${libdir} -lktally' \
		'Libs.private: $(filter-out -L$(or $(SYSROOT),-)%,$(LIB_LIBS))' > '$(DESTDIR)$(LIBDIR)/pkgconfig/ktally.pc'
	chmod 644 '$(DESTDIR)$(LIBDIR)/pkgconfig/ktally.pc'

# The reader's unit tests write the seeds of these fuzz targets.
fuzz-perf_read fuzz-short-perf_read fuzz-convert fuzz-short-convert: \
	$(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/perf_*_test.c))
