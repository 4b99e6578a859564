# Programs for the system tests to profile. Their stacks are what the tests assert, so they are
# built one way whatever CFLAGS and the sanitizer options say.
workloads = \
	tests/programs/classes \
	tests/programs/demo \
	tests/programs/jit \
	tests/programs/lives \
	tests/programs/loader \
	tests/programs/odd \
	tests/programs/old_kernel.so \
	tests/programs/spin \
	tests/programs/split \
	tests/programs/stacks \
	tests/programs/stuck \
	tests/programs/waits

WORKLOAD_FLAGS = -O2 -fomit-frame-pointer -D_GNU_SOURCE -pthread -Wall -Wextra $(WERROR_CFLAGS)
workload_header = $(srcdir)/tests/programs/workload.h

tests/programs/%: tests/programs/%.c $(workload_header)
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)$(CC) $(WORKLOAD_FLAGS) -o $@ $<

tests/programs/%.so: tests/programs/%.c $(workload_header)
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)$(CC) $(WORKLOAD_FLAGS) -shared -fPIC -o $@ $<

tests/programs/%: tests/programs/%.cc $(workload_header)
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(CXX) $(WORKLOAD_FLAGS) -o $@ $<

.PHONY: workloads
workloads: $(workloads)
check_DATA = $(workloads)
CLEANFILES += $(workloads)
EXTRA_DIST += $(patsubst $(srcdir)/%,%,$(wildcard \
	$(addprefix $(srcdir)/tests/programs/*.,c cc h S go rs js) \
	$(addprefix $(srcdir)/tests/system/,*.py *.ini harness/*.py)))
