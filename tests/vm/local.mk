EXTRA_DIST += tests/vm

# make check-vm [KERNELS=6.12] [SCENARIOS='profiles reload']
KERNELS = 6.1 6.12

# The least of the build machine's JDK that runs a class. Its archive lets it start quickly.
tests/vm/java: $(srcdir)/tests/programs/java/Split.java
	$(AM_V_GEN)rm -rf $@ && jlink --add-modules java.base --output $@ && \
		$@/bin/java -Xshare:dump >/dev/null && javac -d $@/classes $<

.PHONY: check-vm
check-vm: $(deb_file) workloads tests/vm/java
	@STACKD_BUILD_DIR=. $(srcdir)/tests/vm/check $(deb_file) '$(KERNELS)' $(SCENARIOS)
