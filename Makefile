# `make` leaves build/ktally and installs nothing. Further targets are in mk/.
#   SANITIZE=1   build under ASan and UBSan, in build/san
#   V=1          show commands

BUILD ?= $(if $(SANITIZE),build/san,build)
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PROTOC_C ?= protoc-c
PKG_CONFIG ?= pkg-config

LIB_PACKAGES := libelf libdw libdebuginfod libprotobuf-c zlib libdeflate libzstd liblzma \
	libtracefs libtraceevent jansson
CLI_PACKAGES := libbpf libcurl libmicrohttpd inih

# Sanitized code takes twice as long to compile at -O2.
CFLAGS ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wvla -Wmissing-prototypes
SANITIZERS := $(if $(SANITIZE),-fsanitize=address$(shell echo ,)undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
INCLUDES := -iquote user -Iuser/include -iquote . -isystem $(BUILD)/gen \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(LIB_PACKAGES) $(CLI_PACKAGES)))
ALL_CPPFLAGS = -std=gnu11 -D_GNU_SOURCE $(INCLUDES) $(CPPFLAGS)
ALL_CFLAGS = $(WARNINGS) -fPIC -fvisibility=hidden -fstack-protector-strong $(CFLAGS) $(SANITIZERS)
ALL_LDFLAGS = -Wl,--as-needed $(SANITIZERS) $(LDFLAGS)
LIB_LIBS := $(shell $(PKG_CONFIG) --libs $(LIB_PACKAGES)) -liberty -lunistring -lm -pthread
ALL_LIBS := $(shell $(PKG_CONFIG) --libs $(CLI_PACKAGES)) $(LIB_LIBS)

BPF_CPPFLAGS := -target bpf -std=gnu11 -D__TARGET_ARCH_x86 -iquote . \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' '$(1)' '$@')

SOURCES := $(sort $(shell find user -name '*.c'))
PROTOS := $(wildcard proto/*.proto)
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
PROTO_HEADERS := $(PROTOS:proto/%.proto=$(BUILD)/gen/%.pb-c.h)
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/gen/%.skel.h)
GENERATED := $(PROTO_HEADERS) $(SKELETONS)

OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(PROTO_HEADERS:.h=.o)
# All but the commands, with internal symbols visible to them and to the unit tests.
ARCHIVE := $(BUILD)/internal.a

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(BUILD)/ktally

include $(wildcard mk/*.mk)

$(BUILD)/ktally: $(filter $(BUILD)/user/cli/%,$(OBJECTS)) $(ARCHIVE)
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

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c $(wildcard bpf/*.h vmlinux/*.h)
	$(call say,BPF)
	$(Q)mkdir -p $(@D) && $(CLANG) $(BPF_CPPFLAGS) -mcpu=v3 -O2 -g -Wall -Wextra -Werror \
		-fdebug-prefix-map=$(CURDIR)=. -c -o $@.full $<
	$(Q)$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(call say,SKEL)
	$(Q)mkdir -p $(@D) && { echo '/* NOLINTBEGIN */' && $(BPFTOOL) gen skeleton $< name $*_bpf && \
		echo '/* NOLINTEND */'; } > $@

clean:
	rm -rf build

-include $(shell find $(BUILD)/user $(BUILD)/tests -name '*.d' 2>/dev/null)
