# The fuzz targets, one for each C file in test/fuzz. With SANITIZE=fuzz they are libFuzzer's
# programs, and otherwise tests that replay their seeds.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(notdir $(FUZZ_TESTS))
FUZZ_CC ?= $(shell $(LLVM_CONFIG) --bindir)/clang

.PHONY: fuzz
fuzz:
	@tools/setup.sh install build test fuzz
	@$(MAKE) $(JOBS_FLAG) SANITIZE=fuzz CC=$(FUZZ_CC) $(FUZZ_TARGETS:%=build/fuzz/test/fuzz/%)
	@test/fuzz/run.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS:%=build/fuzz/test/fuzz/%)

FUZZ_MAIN := $(if $(filter fuzz,$(SANITIZE)),,$(BUILD)/obj/test/fuzz/support/replay.o)

$(FUZZ_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/test/fuzz/support/fuzz.o $(FUZZ_MAIN) \
    $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) $(if $(FUZZ_MAIN),,-fsanitize=fuzzer) $(filter %.o,$^) $(filter %/command.a,$^) \
	    $(BUILD)/internal.a $(TEST_LIBRARIES) -o $@

$(BUILD)/command.a: $(filter-out %/main.o,$(call objects,cli))
$(BUILD)/test/fuzz/case: $(BUILD)/command.a
$(BUILD)/test/fuzz/case: private override LDFLAGS += -Wl,--wrap=fopen
