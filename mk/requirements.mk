# Says which library or tool is missing or too old, before a compiler gets to say it less clearly.
# Once a build folder has passed, it is not checked again.
CHECKED := $(BUILD)/gen/requirements.ok
BUILDS := $(filter all dist install deb test% unit-tests,$(or $(MAKECMDGOALS),all))

ifneq ($(if $(wildcard $(CHECKED)),,$(BUILDS)),)
$(shell CC='$(CC) $(CPPFLAGS)' CLANG='$(CLANG)' PKG_CONFIG='$(PKG_CONFIG)' PROTOC_C='$(PROTOC_C)' \
	tools/check-requirements && mkdir -p $(dir $(CHECKED)) && touch $(CHECKED))
$(if $(filter 0,$(.SHELLSTATUS)),,$(error The build's requirements are not met))
endif
