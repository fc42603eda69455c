# `make` leaves build/ktally and build/ktally-agent, and installs nothing.
# Further targets are in mk/.
#   SANITIZE=1   build under ASan and UBSan, in build/san
#   ARCH=arm64   build for another CPU, in build/arm64
#   V=1          show commands

include mk/arch.mk

BUILD ?= $(if $(SANITIZE),build/san,build)
CLANG ?= clang
PROTOC_C ?= protoc-c
PKG_CONFIG ?= pkg-config

LIB_PACKAGES := libelf libdw libprotobuf-c zlib libdeflate libzstd liblzma \
	libtracefs libtraceevent jansson
CLI_PACKAGES := libbpf
AGENT_PACKAGES := libcurl gnutls libmicrohttpd inih libseccomp
# libdebuginfod is never linked. It is opened at run time, and only if DEBUGINFOD_URLS is set.
# Nor are ncurses and capstone, which only `top` and `report --disassemble` open.
ALL_PACKAGES := $(LIB_PACKAGES) $(CLI_PACKAGES) $(AGENT_PACKAGES) libdebuginfod ncursesw capstone

# Sanitized code takes twice as long to compile at -O2.
CFLAGS ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wvla -Wmissing-prototypes
SANITIZERS := $(if $(SANITIZE),-fsanitize=address$(shell echo ,)undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
INCLUDES := -iquote user -Iuser/include -iquote . -isystem $(BUILD)/gen \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(ALL_PACKAGES)))
ALL_CPPFLAGS = -std=gnu11 -D_GNU_SOURCE $(INCLUDES) $(CPPFLAGS)
# A plain char would be unsigned on arm64, where few of the tests run.
ALL_CFLAGS = $(WARNINGS) -fPIC -fvisibility=hidden -fstack-protector-strong -fsigned-char $(CFLAGS) \
	$(SANITIZERS)
ALL_LDFLAGS = -Wl,--as-needed $(SANITIZERS) $(LDFLAGS)
LIB_LIBS := $(shell $(PKG_CONFIG) --libs $(LIB_PACKAGES)) -liberty -lunistring -lm -pthread
CLI_LIBS := $(shell $(PKG_CONFIG) --libs $(CLI_PACKAGES)) $(LIB_LIBS)
ALL_LIBS := $(shell $(PKG_CONFIG) --libs $(AGENT_PACKAGES)) $(CLI_LIBS)

BPF_CPPFLAGS := -target bpf -std=gnu11 -D__TARGET_ARCH_$(BPF_ARCH) -iquote . \
	$(SYSROOT:%=--sysroot=%) -idirafter $(SYSROOT)/usr/include/$(TRIPLET)

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' '$(1)' '$@')

SOURCES := $(sort $(shell find user -name '*.c' ! -path 'user/preload/*'))
PROTOS := $(wildcard proto/*.proto)
PROTO_HEADERS := $(PROTOS:proto/%.proto=$(BUILD)/gen/%.pb-c.h)
GENERATED := $(PROTO_HEADERS)

OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(PROTO_HEADERS:.h=.o)
# Everything outside user/cli. The programs and the unit tests link against this archive.
ARCHIVE := $(BUILD)/internal.a
AGENT_MAIN := $(BUILD)/user/cli/agent_program.o $(BUILD)/user/cli/plain_fstat.o
CLI_OBJECTS := $(filter-out $(AGENT_MAIN),$(filter $(BUILD)/user/cli/%,$(OBJECTS)))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(BUILD)/ktally $(BUILD)/ktally-agent

include $(filter-out mk/arch.mk,$(wildcard mk/*.mk))

# `ktally agent` runs ktally-agent, so whatever asks for the first gets the second too.
$(BUILD)/ktally: $(CLI_OBJECTS) $(ARCHIVE) | $(BUILD)/ktally-agent
	$(call say,LINK)
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(CLI_LIBS)

$(BUILD)/ktally-agent: $(AGENT_MAIN) $(BUILD)/user/cli/cli.o $(BUILD)/user/cli/long_options.o \
		$(ARCHIVE)
	$(call say,LINK)
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LIBS)

$(ARCHIVE): $(filter-out $(BUILD)/user/cli/%,$(OBJECTS))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

# -MD, because generated headers count as system headers.
$(BUILD)/%.o: %.c | $(GENERATED)
	$(call say,CC)
	$(Q)mkdir -p $(@D) && $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/gen/%.pb-c.o: $(BUILD)/gen/%.pb-c.c | $(GENERATED)
	$(call say,CC)
	$(Q)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: proto/%.proto
	$(call say,PROTO)
	$(Q)mkdir -p $(@D) && $(PROTOC_C) -Iproto --c_out=$(@D) $<

clean:
	rm -rf build

-include $(shell find $(BUILD)/bpf $(BUILD)/user $(BUILD)/tests -name '*.d' 2>/dev/null)
