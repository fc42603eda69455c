# `make lint` runs every linter; other fragments may add prerequisites to it.
# `make tidy` and `make format` take FILES='...' to work on some files only.
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

# $(call tree_files,FOLDERS,TESTS_FOR_FIND)
tree_files = $(sort $(foreach folder,$(wildcard $(1)), \
	$(shell find $(folder) -name node_modules -prune -o -type f \( $(2) \) -print)))
C_FILES := $(filter %.c %.h %.cc %.cpp,$(or $(FILES),$(call tree_files,user bpf vmlinux tests tools, \
	-name '*.[ch]' -o -name '*.cc' -o -name '*.cpp')))
SHELL_FILES = $(sort $(call tree_files,.ci deploy tests tools,-name '*.bats' -o -name '*.bash' -o -name '*.sh') \
	$(shell grep -rIlE -m1 --exclude-dir=node_modules '^.!/(usr/)?bin/(env )?(ba)?sh$$' \
		$(wildcard .ci deploy tools tests/fuzz)))
PYTHON_FILES = $(call tree_files,user tools deploy,-name '*.py')
TIDY_TARGETS := $(addprefix tidy/,$(filter %.c,$(C_FILES)))

.PHONY: lint format tidy lint-format lint-shell lint-python lint-includes $(TIDY_TARGETS)
lint: lint-format lint-includes lint-shell lint-python tidy

format:
	$(Q)$(CLANG_FORMAT) -i $(C_FILES)

lint-format:
	$(call say,LINT)
	$(Q)$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)

lint-shell:
	$(call say,LINT)
	$(Q)shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)

lint-python:
	$(Q)$(if $(PYTHON_FILES),mypy --strict --cache-dir=$(BUILD)/mypy $(PYTHON_FILES),:)

lint-includes:
	$(call say,LINT)
	$(Q)tools/check-includes

# Headers are checked through the files that include them.
tidy: $(TIDY_TARGETS)
$(TIDY_TARGETS): tidy/%: % | generated
	$(call say,LINT)
	$(Q)$(CLANG_TIDY) --quiet $< -- -fno-caret-diagnostics -Wall -Wextra \
		$(if $(filter %.bpf.c,$<),$(BPF_CPPFLAGS),$(ALL_CPPFLAGS))
	$(Q)$(if $(filter bpf/ktally.bpf.c,$<),$(CLANG_TIDY) --quiet $< -- -fno-caret-diagnostics \
		$(BPF_CPPFLAGS) -DBASELINE,:)

JNI_HEADERS = $(dir $(realpath $(shell command -v javac)))../include
tidy/tests/workloads/java/%: ALL_CPPFLAGS += -isystem $(JNI_HEADERS) -isystem $(JNI_HEADERS)/linux

# Expanded late, because fragments that are read after this one add to GENERATED.
.PHONY: generated
.SECONDEXPANSION:
generated: $$(GENERATED)
