EXTRA_DIST += tests/vm

# make check-vm [KERNELS=6.12] [SCENARIOS='profiles reload']
KERNELS = 6.1 6.12

.PHONY: check-vm
check-vm: $(deb_file) workloads
	@STACKD_BUILD_DIR=. $(srcdir)/tests/vm/check $(deb_file) '$(KERNELS)' $(SCENARIOS)
