# `make install`, `make uninstall` and `make deb`.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
# ktally looks for its agent by this relative path, so an installation can be moved as a whole.
AGENTDIR = $(BINDIR)/../libexec/ktally

.PHONY: install install-program install-library uninstall man deb
install: install-program install-library

install-program: $(BUILD)/ktally $(BUILD)/ktally-agent man
	$(call say,INSTALL)
	$(Q)install -Dm755 -t '$(DESTDIR)$(BINDIR)' $(BUILD)/ktally
	$(Q)install -Dm755 -t '$(DESTDIR)$(AGENTDIR)' $(BUILD)/ktally-agent
	$(Q)ln -sf ktally '$(DESTDIR)$(BINDIR)/perf_to_profile'
	$(Q)install -Dm644 -t '$(DESTDIR)$(DATADIR)/man/man1' $(BUILD)/man/*.1
	$(Q)install -Dm644 tools/packaging/completion.bash \
		'$(DESTDIR)$(DATADIR)/bash-completion/completions/ktally'
	$(Q)install -Dm644 -t '$(DESTDIR)$(DATADIR)/doc/ktally' $(wildcard README.md docs/*.md docs/*.png)
	$(Q)install -Dm644 -t '$(DESTDIR)$(DATADIR)/doc/ktally/examples' $(wildcard docs/examples/*)
	$(Q)set -e; for file in $(notdir $(call tree_files,deploy,! -path 'deploy/*/*')); do \
		case $$file in \
		*.service) sed -E 's#/usr(/local)?/bin/ktally#$(BINDIR)/ktally#g' deploy/$$file | \
			install -Dm644 /dev/stdin '$(DESTDIR)$(UNITDIR)'/$$file ;; \
		*) install -Dm644 -t '$(DESTDIR)$(DATADIR)/doc/ktally/examples' deploy/$$file ;; \
		esac; \
	done
	$(Q)set -e; for file in $(patsubst deploy/%,%,$(call tree_files,deploy/helm,-name '*')); do \
		install -Dm644 deploy/$$file '$(DESTDIR)$(DATADIR)/doc/ktally/examples'/$$file; \
	done

# Installs into a temporary folder to learn what to remove, so there is no second list to keep up.
uninstall:
	$(Q)set -e; trial=$$(mktemp -d); trap 'rm -rf "$$trial"' EXIT; \
	$(MAKE) -s install DESTDIR="$$trial" > /dev/null; \
	find "$$trial" ! -type d -printf '$(DESTDIR)/%P\0' | xargs -0 rm -f --; \
	for folder in $(foreach part,/helm/ktally/templates /helm/ktally /helm, \
		'$(DESTDIR)$(DATADIR)'/doc/ktally/examples$(part)) \
		'$(DESTDIR)$(DATADIR)'/doc/ktally/examples '$(DESTDIR)$(DATADIR)'/doc/ktally \
		'$(DESTDIR)$(PREFIX)'/include/ktally '$(DESTDIR)$(AGENTDIR)'; do \
		rmdir "$$folder" 2> /dev/null || :; done

ifneq ($(CROSS),)
# The pages are made by running ktally, so they come from a build for this machine.
man:
	$(Q)$(MAKE) --no-print-directory ARCH=$(HOST_ARCH) CC='$(HOST_CC)' BUILD=build SYSROOT= man
	$(Q)mkdir -p $(BUILD) && cp -rT build/man $(BUILD)/man
else
man: $(BUILD)/man/ktally.1
endif
$(BUILD)/man/ktally.1: $(BUILD)/ktally $(BUILD)/ktally-agent tools/packaging/man \
		$(wildcard docs/man/*)
	$(call say,MAN)
	$(Q)tools/packaging/man $< $(@D)

# Later commits make higher versions, so that apt takes them for upgrades.
DEB_VERSION ?= $(VERSION)$(shell TZ=UTC git -c safe.directory='$(CURDIR)' log -1 \
	--date=format-local:%Y%m%d%H%M%S --format=+git%cd.%h 2>/dev/null)
DEB_DIR ?= $(BUILD)

deb: all man
	$(Q)set -e; root=$$(mktemp -d); trap 'rm -rf "$$root"' EXIT; umask 022; \
	$(MAKE) -s install DESTDIR="$$root" PREFIX=/usr LIBDIR=/usr/lib/$$($(CC) -print-multiarch); \
	CROSS=$(CROSS) SYSROOT='$(SYSROOT)' tools/packaging/deb "$$root" '$(DEB_VERSION)' $(DEB_ARCH) '$(DEB_DIR)'
