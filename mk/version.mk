VERSION := 0.1.0
COMMIT := $(or $(shell git -c safe.directory='$(CURDIR)' describe --always --dirty --abbrev=12 \
	--exclude='*' 2>/dev/null),unknown commit)

GENERATED += $(BUILD)/gen/version.h

# Rewritten only when it changes, so that nothing is rebuilt for nothing. CI runs several
# makes at once, hence the process id.
.PHONY: FORCE
$(BUILD)/gen/version.h: FORCE
	$(Q)mkdir -p $(@D)
	$(Q)printf '#define KTALLY_VERSION "%s"\n#define KTALLY_COMMIT "%s"\n' '$(VERSION)' '$(COMMIT)' \
		> $@.$$$$ && if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi
