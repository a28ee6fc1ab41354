# The two libraries. libkiln.so needs only the C library. libkiln-llvm.so holds the back ends and
# a static, hidden LLVM; libkiln.so opens it from its own folder on the first cache miss.

SONAME := libkiln.so.$(ABI_VERSION)
LIBKILN := $(BUILD)/lib/libkiln.so
LIBKILN_LLVM := $(BUILD)/lib/libkiln-llvm.so

COMMON_OBJECTS := $(call objects,base codegen/ir) $(BUILD)/obj/generated/build_id.o
RUNTIME_OBJECTS := $(COMMON_OBJECTS) $(BUILD)/obj/generated/prelude_files.o \
    $(BUILD)/obj/generated/py_library_files.o $(BUILD)/obj/generated/plan_files.o \
    $(call objects,codegen/python codegen/triton codegen/nvrtc hooks autotune lib)
LLVM_OBJECTS := $(call objects,codegen/llvm codegen/nvptx codegen/cpu codegen/backend.c)

# Jansson is linked statically and hidden: its names clash with those of a host's json-c. Debian
# builds that archive for executables, and its one reference to stdin, in a function that Kiln never
# calls, could not be relocated in a library; see base/wrap_stdin.c.
RUNTIME_LIBRARIES := -l:libjansson.a -lm -ldl
LLVM_COMPONENTS := nvptx nativecodegen orcjit passes irreader bitreader linker
LLVM_CFLAGS := $(if $(LLVM_CONFIG),-isystem $(shell $(LLVM_CONFIG) --includedir))

all: $(LIBKILN) $(LIBKILN_LLVM)

$(LLVM_OBJECTS): KILN_CFLAGS += $(LLVM_CFLAGS)

$(BUILD)/lib/$(SONAME): $(RUNTIME_OBJECTS) $(BUILD)/generated/kiln.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,defs -Wl,-soname,$(SONAME) -Wl,--version-script,$(filter %.map,$^) \
	    -Wl,--wrap=stdin $(RUNTIME_OBJECTS) $(RUNTIME_LIBRARIES) -o $@

$(LIBKILN): $(BUILD)/lib/$(SONAME)
	ln -sf $(SONAME) $@

$(LIBKILN_LLVM): $(COMMON_OBJECTS) $(LLVM_OBJECTS) mk/kiln-llvm.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,defs,-z,nodelete -Wl,--version-script,$(filter %.map,$^) \
	    $(filter %.o,$^) \
	    $(shell $(LLVM_CONFIG) --link-static --ldflags --libs $(LLVM_COMPONENTS)) \
	    -lstdc++ -lm -lz -lzstd -ldl -o $@

# Generated files. Each script leaves its output alone when the contents would not change.

.PHONY: always
always:

$(BUILD)/generated/kiln.map: include/kiln.h tools/generate.sh
	tools/generate.sh $@ exports $<

$(BUILD)/generated/prelude_files.c: always
	@tools/generate.sh $@ embed codegen/triton/prelude prelude_files

$(BUILD)/generated/py_library_files.c: always
	@tools/generate.sh $@ embed codegen/python/library py_library_files

$(BUILD)/generated/plan_files.c: always
	@tools/generate.sh $@ embed lib/plan/kernels plan_files

$(BUILD)/generated/build_id.c: always | requirements
	@tools/generate.sh $@ build_id "$(shell $(LLVM_CONFIG) --version)" base codegen
