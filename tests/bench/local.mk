# make bench [ROWS='sample switch']

EXTRA_PROGRAMS = tests/bench/empty_hooks
CLEANFILES += tests/bench/empty_hooks
EXTRA_DIST += tests/bench/cost.py tests/bench/meters.py tests/bench/switch_cost.py \
	tests/bench/thread_dumps.py

.PHONY: bench
bench: all
	$(MAKE) $(AM_MAKEFLAGS) workloads tests/bench/empty_hooks
	STACKD_BUILD_DIR=$(abs_builddir) $(srcdir)/tests/bench/cost.py $(ROWS)
