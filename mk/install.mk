# Installing and packing. An installation holds no absolute path, so it can be moved.

PREFIX ?= /usr/local
STRIP ?= strip

ROOT = $(DESTDIR)$(PREFIX)
DIST := $(BUILD)/dist
PORTABLE := $(BUILD)/portable

# What is linked in statically, and so needs its notice shipped.
LLVM_PACKAGE = llvm-$(firstword $(subst ., ,$(shell $(LLVM_CONFIG) --version)))-dev
NOTICES = $(LLVM_PACKAGE) libjansson-dev libxxhash-dev

.PHONY: install dist portable

$(BUILD)/generated/%: packaging/%.in Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/g; s/@SONAME@/$(SONAME)/g' $< > $@

install: all $(patsubst packaging/%.in,$(BUILD)/generated/%,$(wildcard packaging/*.in))
	install -D -t "$(ROOT)/bin" $(KILN)
	install -D -t "$(ROOT)/lib" $(BUILD)/lib/$(SONAME) $(LIBKILN_LLVM)
	ln -sf $(SONAME) "$(ROOT)/lib/libkiln.so"
	install -D -m 644 -t "$(ROOT)/include" $(wildcard include/*)
	install -D -m 644 -t "$(ROOT)/lib/pkgconfig" $(BUILD)/generated/kiln.pc
	install -D -m 644 -t "$(ROOT)/lib/cmake/Kiln" $(BUILD)/generated/KilnConfig*.cmake
	install -D -m 644 -t "$(ROOT)/share/man/man1" $(BUILD)/generated/kiln.1
	install -D -m 644 -t "$(ROOT)/share/doc/kiln" README.md LICENSE
	cp -R docs examples "$(ROOT)/share/doc/kiln"
	for package in $(NOTICES); do \
	    notice=/usr/share/doc/$$package/copyright; \
	    [ ! -f $$notice ] || install -D -m 644 $$notice "$(ROOT)/share/doc/kiln/notices/$$package"; \
	done

dist: all
	@tools/setup.sh check dist
	rm -rf $(DIST)
	$(MAKE) install DESTDIR= PREFIX=$(DIST)/kiln
	@ls $(NOTICES:%=$(DIST)/kiln/share/doc/kiln/notices/%) > /dev/null # none may be missing
	cp /usr/share/common-licenses/Apache-2.0 $(DIST)/kiln/share/doc/kiln/notices
	$(STRIP) $(DIST)/kiln/bin/kiln $(DIST)/kiln/lib/$(SONAME) $(DIST)/kiln/lib/libkiln-llvm.so
	tar -C $(DIST) --owner=0 --group=0 -I 'xz -1 -T0' -cf $(BUILD)/kiln.tar.xz kiln

# A stripped copy of the build folder, for a GPU machine that has no compiler, LLVM or cmocka.
# There, from the repository's root: DRIVER=real test/run.sh build/portable
portable: all $(API_TESTS) $(SIMULATOR) examples benchmarks
	rm -rf $(PORTABLE)
	for file in $(patsubst $(BUILD)/%,%,$(KILN) $(BUILD)/lib/$(SONAME) $(LIBKILN_LLVM) \
	        $(API_TESTS) $(SIMULATOR) $(EXAMPLES) $(PLUGINS) $(BENCHMARKS)); do \
	    install -D -s --strip-program=$(STRIP) $(BUILD)/$$file $(PORTABLE)/$$file || exit; \
	done
	ln -s $(SONAME) $(PORTABLE)/lib/libkiln.so
	cp -L $$($(CC) -print-file-name=libcmocka.so.0) $(PORTABLE)/lib
