# Checks that are too long for `make test`, or need more tools: see docs/testing.md.

LEAST_COVERAGE := 90

.PHONY: soak guards coverage abi baseline

soak: $(BUILD)/test/api/soak $(BUILD)/test/llvm/faults
	SOAK=full TEST_TIMEOUT=3600 test/run.sh $(BUILD) $^

# FAULTS has words that choose among those of test/guards.txt.
guards:
	@tools/setup.sh install build test
	@test/guards.sh build/guards '$(FAULTS)'

coverage:
	@rm -f $(call files,build/coverage,*.gcda)
	@$(MAKE) test SANITIZE=coverage
	@tools/coverage.sh build/coverage $(LEAST_COVERAGE)

abi: all
	@tools/setup.sh install abi
	@test/abi/check.sh $(BUILD)

# Records today's ABI as the one to keep, and renews the sample cache entry if it no longer opens.
baseline: all $(BUILD)/test/api/formats
	@tools/setup.sh install abi
	test/abi/check.sh $(BUILD) --write
	test/run.sh $(BUILD) $(BUILD)/test/api/formats > /dev/null || \
	    KILN_TEST_BUILD=$(abspath $(BUILD)) $(BUILD)/test/api/formats --write
