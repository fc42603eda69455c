# The flame graph's page is joined from its source files, and compiled in as the bytes before and
# after its data.
PAGE := user/formats/html
PAGE_SCRIPTS := $(addprefix $(PAGE)/,profile.js tree.js words.js flame.js functions.js page.js)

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
