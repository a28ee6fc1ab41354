# The clients of libkiln.so: the command, the examples and the benchmarks. Each finds the library
# relative to itself, so the build folder can be moved to another machine.

KILN := $(BUILD)/kiln
EXAMPLES := $(call programs,examples)
# Libraries that a host opens, each from one file.
PLUGINS := $(addsuffix .so,$(call programs,examples/plugins) $(call programs,test/plugins))
BENCHMARKS := $(call programs,bench)

# $(call use_kiln,PATH FROM THE PROGRAM TO THE BUILD FOLDER)
use_kiln = -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN/$(1)/lib' -Wl,--as-needed -lkiln -lm -ldl

.PHONY: examples benchmarks bench demo
all: $(KILN)
examples: $(EXAMPLES) $(PLUGINS)
benchmarks: $(BENCHMARKS)

# ROWS names some of the rows, CASES has folders of cases, and COMPILE_ONLY one more to compile.
bench: all benchmarks $(BUILD)/sim/libcuda.so.1
	@bench/run.sh -b $(BUILD) $(if $(ROWS),-r '$(ROWS)') $(COMPILE_ONLY:%=-c %) $(CASES)

# The demo has a cache of its own, so that it starts cold after `make clean`.
demo:
	@tools/setup.sh install build
	@$(MAKE) nvidia || echo "Going on without NVIDIA's components, which the CPU does not need."
	@$(MAKE) $(JOBS_FLAG) all $(BUILD)/examples/demo
	KILN_CACHE_DIR=$${KILN_CACHE_DIR:-$(abspath $(BUILD))/demo-cache} $(BUILD)/examples/demo

# The second search path serves once the command is installed in bin/.
$(KILN): $(call objects,cli) $(LIBKILN) | $(LIBKILN_LLVM)
	$(LINK) $(filter %.o,$^) $(call use_kiln,.) -Wl,-rpath,'$$ORIGIN/../lib' -l:libjansson.a -o $@

$(EXAMPLES) $(BENCHMARKS): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBKILN) | $(LIBKILN_LLVM)
	@mkdir -p $(@D)
	$(LINK) $< $(call use_kiln,..) -o $@

$(PLUGINS): $(BUILD)/%.so: $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@

# The plain C that the CPU back end is measured against.
$(BUILD)/obj/bench/cpu.o: override CFLAGS += -O3 -march=native
$(BUILD)/obj/bench/cpu.o $(BUILD)/lint/bench/cpu.ok: KILN_CFLAGS += -fopenmp
$(BUILD)/bench/cpu: private override LDFLAGS += -fopenmp
