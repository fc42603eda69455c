# The flame graph's page is joined from its source files, and compiled in as the bytes before and
# after its data.
PAGE := user/formats/html
PAGE_SCRIPTS := $(addprefix $(PAGE)/,words.js profile.js timeline.js noise.js slice.js tree.js \
	address.js search.js model.js palette.js flame.js strip.js crumbs.js \
	functions.js lines.js heap.js page.js)

GENERATED += $(BUILD)/gen/html_page.h

page_bytes = echo 'static const unsigned char $(1)[] = {'; \
	sed '$(2)' $< | od -An -v -tu1 | sed 's/[0-9]\+/&,/g'; echo '};'

$(BUILD)/gen/html_page.h: $(BUILD)/gen/page.html
	$(call say,EMBED)
	$(Q){ $(call page_bytes,html_before_data,/^@DATA@/$(comma)$$d); \
		$(call page_bytes,html_after_data,1$(comma)/^@DATA@/d); } > $@
comma := ,

$(BUILD)/gen/page.html: $(PAGE)/page.html $(PAGE)/page.css $(PAGE_SCRIPTS)
	$(Q)mkdir -p $(@D) && sed -e '/^@STYLE@/r $(PAGE)/page.css' \
		$(PAGE_SCRIPTS:%=-e '/^@SCRIPT@/r %') -e '/^@STYLE@/d' -e '/^@SCRIPT@/d' $< > $@

# The tools that check the page come from npm. `make page-tools` is the only target that fetches.
PAGE_TOOLS := tools/page/node_modules

.PHONY: page-tools lint-page
page-tools: $(PAGE_TOOLS)/.package-lock.json
$(PAGE_TOOLS)/.package-lock.json: tools/page/package-lock.json
	$(call say,NPM)
	$(Q)cd tools/page && npm ci --loglevel=error --ignore-scripts --no-audit --no-fund

lint: lint-page
lint-page:
	$(call say,LINT)
	$(Q)test -d $(PAGE_TOOLS) || { echo "run 'make page-tools' first" >&2; false; }
	$(Q)$(PAGE_TOOLS)/.bin/tsc -p tools/page
	$(Q)$(PAGE_TOOLS)/.bin/eslint -c tools/page/eslint.config.js $(PAGE) tests/page
