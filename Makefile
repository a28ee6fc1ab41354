# Kiln's build. Sources are found by folder, so a new file needs no line here.

BUILD ?= build
CFLAGS ?= -O2 -g
LLVM_CONFIG ?= $(firstword $(foreach v,22 21 20 19,$(shell command -v llvm-config-$(v))))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
KILN_CFLAGS := -std=c11 -D_GNU_SOURCE -fPIC -fvisibility=hidden -ffunction-sections \
    -fdata-sections -pthread -I. -Iinclude -I$(BUILD)/generated $(WARNINGS)

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))

COMMON_OBJECTS := $(call objects,base codegen/ir)
RUNTIME_OBJECTS := $(COMMON_OBJECTS) \
    $(call objects,codegen/python codegen/triton codegen/nvrtc hooks autotune lib)
LLVM_OBJECTS := $(call objects,codegen/llvm codegen/nvptx codegen/cpu codegen/backend.c)

.PHONY: all clean
all: $(BUILD)/internal.a

$(LLVM_OBJECTS): KILN_CFLAGS += -isystem $(shell $(LLVM_CONFIG) --includedir)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(KILN_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/internal.a: $(RUNTIME_OBJECTS)
	@rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/test/unit/%: $(BUILD)/obj/test/unit/%.o $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka -ljansson -lm -ldl -pthread -o $@

clean:
	rm -rf $(BUILD)

.SECONDARY:
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
