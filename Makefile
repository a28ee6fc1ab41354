# Kiln's build. Sources are found by folder, so a new file needs no line here.
#
#   make            the two libraries and the kiln command; installs nothing
#   make demo       run a small C host, first installing any package that is missing
#   make test       run every test, first installing any package that is missing
#   make bench      measure Kiln, beside Triton where it is installed; see docs/performance.md
#   make fuzz       fuzz each parser; docs/testing.md has it, and the other long checks
#   make lint       run the formatters and the linters
#   make dist       write build/kiln.tar.xz
#   make install    install under PREFIX, staged in DESTDIR
#
# SANITIZE=address or SANITIZE=thread builds into a folder of its own, with that sanitizer.

VERSION := $(shell sed -n 's/^.define KILN_VERSION "\(.*\)"/\1/p' include/kiln.h)
ABI_VERSION := 1

BUILD ?= build$(SANITIZE:%=/%)
CFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g
LLVM_CONFIG ?= $(shell tools/setup.sh llvm-config)
LLVM_CONFIG := $(LLVM_CONFIG)

SANITIZER_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZER_thread := -fsanitize=thread
SANITIZER_fuzz := $(SANITIZER_address) -fsanitize=fuzzer-no-link
SANITIZER_coverage := --coverage -DKILN_COVERAGE
SANITIZER := $(SANITIZER_$(SANITIZE))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
KILN_CFLAGS := -std=c11 -D_GNU_SOURCE -fPIC -fvisibility=hidden -ffunction-sections \
    -fdata-sections -pthread -I. -Iinclude $(WARNINGS) $(SANITIZER)

COMPILE = $(CC) $(KILN_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c
LINK = $(CC) $(CFLAGS) $(SANITIZER) -pthread -Wl,--gc-sections $(LDFLAGS)

# $(call files,FOLDERS,PATTERN) and $(call objects,FOLDERS) look below the folders too.
files = $(sort $(shell find $(1) -type f -name '$(2)' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call files,$(1),*.c))
# One program for each C file that lies directly in the folder.
programs = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)/*.c))

# The targets that do the set-up start make again, to see the new packages, on every processor.
JOBS_FLAG = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all clean requirements nvidia
all:

nvidia:
	@tools/setup.sh nvidia $(BUILD)/lib/nvidia

requirements:
	@LLVM_CONFIG=$(LLVM_CONFIG) tools/setup.sh check build

$(BUILD)/obj/%.o: %.c | requirements
	@mkdir -p $(@D)
	$(COMPILE) $< -o $@

$(BUILD)/obj/generated/%.o: $(BUILD)/generated/%.c
	@mkdir -p $(@D)
	$(COMPILE) $< -o $@

clean:
	rm -rf $(BUILD)

include mk/libraries.mk mk/programs.mk mk/test.mk mk/fuzz.mk mk/assure.mk mk/lint.mk mk/install.mk
-include test/sim/sim.mk

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
-include $(call files,$(BUILD)/obj $(BUILD)/lint,*.d)
