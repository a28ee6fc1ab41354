# Formatters and linters, at fixed versions so that everyone gets the same verdict.

C_FOLDERS := include base codegen hooks autotune lib cli examples bench test
C_SOURCES := $(call files,$(C_FOLDERS),*.c)
C_FILES := $(C_SOURCES) $(call files,$(C_FOLDERS),*.h) $(call files,examples,*.cpp)
# These include headers that `kiln wrap` generates. Their tests build them, with -Werror.
C_SOURCES := $(filter-out examples/pytorch/% test/wrap/%,$(C_SOURCES))
SHELL_SCRIPTS := .ci/run $(call files,tools test bench examples,*.sh)
# Kernels and the prelude are Triton, whose types are not Python's, so only scripts are typed.
PYTHON_SCRIPTS := $(wildcard tools/*.py bench/*.py bench/peer/*.py test/*.py) \
    $(wildcard examples/hosts/*.py examples/pytorch/*.py)
LINTERS := build/linters

.PHONY: lint lint-tools lint-format lint-python lint-shell lint-includes lint-guards format

lint: lint-tools
	@$(MAKE) $(JOBS_FLAG) -k lint-format lint-python lint-shell lint-includes lint-guards \
	    $(C_SOURCES:%.c=$(BUILD)/lint/%.ok)

lint-tools:
	@tools/setup.sh install build test lint
	@tools/setup.sh linters $(LINTERS)

lint-format:
	@clang-format-14 --dry-run --Werror $(C_FILES)

lint-python:
	$(LINTERS)/bin/ruff check --quiet
	$(LINTERS)/bin/ruff format --quiet --check
	$(if $(PYTHON_SCRIPTS),$(LINTERS)/bin/mypy $(PYTHON_SCRIPTS))

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

lint-includes:
	tools/check_includes.sh

lint-guards:
	test/guards.sh --check

# The compiler's warnings as errors, and then clang-tidy.
$(BUILD)/lint/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(KILN_CFLAGS) $(LLVM_CFLAGS) -Werror -fsyntax-only -MMD -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy-14 --quiet $< -- $(KILN_CFLAGS) $(LLVM_CFLAGS) -w 2>/dev/null
	@touch $@

format: lint-tools
	@clang-format-14 -i $(C_FILES)
	$(LINTERS)/bin/ruff format --quiet
