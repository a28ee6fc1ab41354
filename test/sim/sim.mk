# The simulator: a stand-in for NVIDIA's driver. See docs/simulator.md.

SIM_OBJECTS := $(call objects,test/sim)

# It is the inner loop of every GPU test, so it is optimised whatever the build. It changes the
# rounding mode, and must round each operation on its own.
$(SIM_OBJECTS): override CFLAGS += -O2 -ftree-vectorize -fno-math-errno -ffp-contract=off

# It stays loaded, as its handles and its fork handlers outlive a dlclose.
$(BUILD)/sim/libcuda.so.1 $(BUILD)/sim/old/libcuda.so.1: $(SIM_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,libcuda.so.1,-Bsymbolic,-z,nodelete,-z,defs $(filter %.o,$^) \
	    $(addprefix -Xlinker --version-script=,$(filter %.map,$^)) -lm -ldl -o $@

# The same, with its newer functions hidden.
$(BUILD)/sim/old/libcuda.so.1: test/sim/old.map

# A stand-in for cuBLAS, which cannot run on the simulator.
$(BUILD)/sim/libcublas.so.13: $(call objects,test/blas) $(BUILD)/sim/libcuda.so.1
	$(LINK) -shared -Wl,-soname,libcublas.so.13,-z,defs $^ -o $@

# The simulator's own tests call it directly. With DRIVER=real they ask a card the same questions.
$(filter $(BUILD)/test/unit/sim_%,$(UNIT_TESTS)): $(BUILD)/sim/libcuda.so.1
$(BUILD)/test/llvm/layouts: $(BUILD)/sim/libcuda.so.1
