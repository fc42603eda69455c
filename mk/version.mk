VERSION := 0.1.0
COMMIT := $(or $(shell git -c safe.directory='$(CURDIR)' describe --always --dirty --abbrev=12 \
	--exclude='*' 2>/dev/null),unknown commit)

GENERATED += $(BUILD)/gen/version.h

# The header is rewritten only when it changes, to avoid needless rebuilds. The temporary file has
# the process id in its name, because CI runs several makes at once.
.PHONY: FORCE
$(BUILD)/gen/version.h: FORCE
	$(Q)mkdir -p $(@D)
	$(Q)printf '#define KTALLY_VERSION "%s"\n#define KTALLY_COMMIT "%s"\n' '$(VERSION)' '$(COMMIT)' \
		> $@.$$$$ && if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi
