# Which CPU to build for. The Makefile reads this first. With ARCH set to another CPU than this
# machine's, it builds in build/ARCH, with Debian's cross compiler and against tools/sysroot.
cpu_name = $(patsubst aarch64,arm64,$(patsubst amd64,x86_64,$(1)))
HOST_ARCH := $(call cpu_name,$(shell uname -m))
override ARCH := $(call cpu_name,$(or $(ARCH),$(HOST_ARCH)))
$(if $(filter x86_64 arm64,$(ARCH)),,$(error ktally runs on x86_64 and arm64, but not on $(ARCH)))

TRIPLET := $(ARCH:arm64=aarch64)-linux-gnu
DEB_ARCH := $(ARCH:x86_64=amd64)
BPF_ARCH := $(ARCH:x86_64=x86)
# The prefix of the cross tools' names, or nothing.
CROSS := $(if $(filter $(ARCH),$(HOST_ARCH)),,$(TRIPLET)-)

ifneq ($(CROSS),)
BUILD ?= build/$(ARCH)
ifeq ($(SYSROOT)$(filter clean,$(MAKECMDGOALS)),)
SYSROOT := $(or $(shell tools/sysroot $(DEB_ARCH)),$(error There is no sysroot for $(ARCH)))
endif
SYSROOT_LIBS := $(SYSROOT)/usr/lib/$(TRIPLET)

HOST_CC := $(or $(HOST_CC),$(if $(filter cc gcc,$(CC)),$(CC),cc))
# -B puts the sysroot's C library before the one that comes with the compiler.
override CC := $(patsubst gcc,$(CROSS)gcc,$(patsubst cc,gcc,$(CC))) --sysroot=$(SYSROOT) -B$(SYSROOT_LIBS)
AR := $(CROSS)ar
OBJCOPY ?= $(CROSS)objcopy
PKG_CONFIG ?= PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT_LIBS)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
endif
