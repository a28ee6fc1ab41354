# The tests: one cmocka program for each C file in
#   test/unit   linked with the internals of libkiln.so
#   test/llvm   linked with those and with the back ends
#   test/api    linked with libkiln.so and the helpers in test/support
#   test/fuzz   see fuzz.mk

UNIT_TESTS := $(call programs,test/unit)
LLVM_TESTS := $(call programs,test/llvm)
API_TESTS := $(call programs,test/api)
FUZZ_TESTS := $(call programs,test/fuzz)
TESTS := $(UNIT_TESTS) $(LLVM_TESTS) $(API_TESTS) $(FUZZ_TESTS)
# ThreadSanitizer is slow, and has something to say only where a test starts threads.
THREADED_TESTS = $(patsubst %.c,$(BUILD)/%,$(shell grep -l 'pthread_create.&' \
    $(TESTS:$(BUILD)/%=%.c)))
SIMULATOR := $(if $(wildcard test/sim/sim.mk),$(BUILD)/sim/libcuda.so.1 \
    $(BUILD)/sim/old/libcuda.so.1 $(BUILD)/sim/libcublas.so.13)

TEST_LIBRARIES := -lcmocka $(RUNTIME_LIBRARIES)

.PHONY: test tests
tests: all $(TESTS) $(SIMULATOR) examples

test:
	@tools/setup.sh install build test
	@$(MAKE) $(JOBS_FLAG) nvidia tests
	@test/run.sh $(BUILD) $(if $(filter thread,$(SANITIZE)),$(THREADED_TESTS),$(TESTS))

# Archives, so that a test links only what it uses, and can put a stand-in before the rest.
$(BUILD)/internal.a: $(RUNTIME_OBJECTS)
$(BUILD)/backends.a: $(LLVM_OBJECTS)
$(BUILD)/support.a: $(call objects,test/support)
$(BUILD)/%.a:
	@rm -f $@
	$(AR) rcsT $@ $^

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) $^ $(TEST_LIBRARIES) -o $@

# NVIDIA's headers include each other through the search path.
$(BUILD)/obj/test/unit/blas_list.o: KILN_CFLAGS += -isystem /usr/local/cuda/include

# These take LLVM as a shared library, which links in no time.
$(call objects,test/llvm): KILN_CFLAGS += $(LLVM_CFLAGS)
$(filter-out %/faults,$(LLVM_TESTS)): $(BUILD)/backends.a
$(LLVM_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) $(filter-out %/internal.a,$^) $(BUILD)/internal.a \
	    $(shell $(LLVM_CONFIG) --link-shared --ldflags --libs) $(TEST_LIBRARIES) -o $@

$(API_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/support.a $(LIBKILN) \
    | $(LIBKILN_LLVM) $(SIMULATOR)
	@mkdir -p $(@D)
	$(LINK) $< $(BUILD)/support.a $(call use_kiln,../..) $(TEST_LIBRARIES) -o $@

# The fault sweeps stand between Kiln and each of these.
FAILING := calloc realloc free pthread_create open close read pread write rename unlink mkdir \
    access stat fstat fstatat utimensat realpath opendir readdir
$(BUILD)/test/llvm/faults: $(BUILD)/obj/test/support/host.o $(BUILD)/backend.o | $(SIMULATOR)
$(BUILD)/test/llvm/faults: private override LDFLAGS += $(FAILING:%=-Wl,--wrap=%)

# The back ends with just their table showing, as their own names may be some of libkiln's too.
$(BUILD)/backend.o: $(LLVM_OBJECTS)
	$(LD) -r $^ -o $@
	objcopy --keep-global-symbol=kiln_backend $@
