# The clients of libkiln.so: the command, the examples and the benchmarks. Each finds the library
# relative to itself, so the build folder can be moved to another machine.

KILN := $(BUILD)/kiln
EXAMPLES := $(call programs,examples)
BENCHMARKS := $(call programs,bench)

# $(call use_kiln,PATH FROM THE PROGRAM TO THE BUILD FOLDER)
use_kiln = -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN/$(1)/lib' -Wl,--as-needed -lkiln -lm -ldl

.PHONY: examples benchmarks
all: $(if $(wildcard cli/*.c),$(KILN))
examples: $(EXAMPLES)
benchmarks: $(BENCHMARKS)

# The second search path serves once the command is installed in bin/.
$(KILN): $(call objects,cli) $(LIBKILN) | $(LIBKILN_LLVM)
	$(LINK) $(filter %.o,$^) $(call use_kiln,.) -Wl,-rpath,'$$ORIGIN/../lib' -l:libjansson.a -o $@

$(EXAMPLES) $(BENCHMARKS): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBKILN) | $(LIBKILN_LLVM)
	@mkdir -p $(@D)
	$(LINK) $< $(call use_kiln,..) -o $@
