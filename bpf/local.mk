bpf_sources = \
	bpf/bytes.h \
	bpf/growth.h \
	bpf/heap.h \
	bpf/heap_shared.h \
	bpf/hotspot.h \
	bpf/hotspot_code.h \
	bpf/hotspot_frame.h \
	bpf/hotspot_interpreter.h \
	bpf/hotspot_layout.h \
	bpf/hotspot_step.h \
	bpf/hotspot_stubs.h \
	bpf/iterator.h \
	bpf/kernel.h \
	bpf/large.h \
	bpf/lifecycle.h \
	bpf/mapping.h \
	bpf/memory.bpf.c \
	bpf/meter.h \
	bpf/off_cpu.h \
	bpf/on_cpu.h \
	bpf/open_waits.h \
	bpf/rules.h \
	bpf/shared.h \
	bpf/snapshot.h \
	bpf/stackd.bpf.c \
	bpf/sums.h \
	bpf/switch_out.h \
	bpf/threads.h \
	bpf/unwind_table.h \
	bpf/verified_once.h \
	bpf/waits.h \
	bpf/walk.h \
	bpf/walk_threads.h \
	bpf/x86_64/calls.h \
	bpf/x86_64/registers.h \
	bpf/x86_64/unwind_rule.h \
	bpf/x86_64/unwind_step.h

# v3 has the atomic exchanges with which waits are claimed. Code from -Oz runs as fast as that from
# -O2, and is verified in as little as half the time.
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -Oz -g -fno-stack-protector -Wall -Wextra \
	-Wno-unused-parameter -Wno-missing-field-initializers $(WERROR_CFLAGS) \
	-ffile-prefix-map=$(top_srcdir)/= -fdebug-compilation-dir=. \
	-idirafter /usr/include/$(MULTIARCH) $(DEPS_CFLAGS)

# Linking drops the DWARF, which would otherwise be built into the programs.
bpf/%.skel.h: bpf/%.bpf.c $(bpf_sources) bpf/local.mk
	$(AM_V_at)$(MKDIR_P) bpf
	$(AM_V_GEN)$(CLANG) $(BPF_CFLAGS) -c $< -o bpf/$*.bpf.o
	$(AM_V_at)$(BPFTOOL) gen object bpf/$*.linked.o bpf/$*.bpf.o
	$(AM_V_at)$(BPFTOOL) gen skeleton bpf/$*.linked.o name $*_bpf >$@.tmp && mv $@.tmp $@

BUILT_SOURCES += bpf/stackd.skel.h bpf/memory.skel.h
CLEANFILES += bpf/stackd.skel.h bpf/stackd.bpf.o bpf/stackd.linked.o
CLEANFILES += bpf/memory.skel.h bpf/memory.bpf.o bpf/memory.linked.o
EXTRA_DIST += $(bpf_sources)
src/sampler/programs.$(OBJEXT): bpf/stackd.skel.h
src/memory/memory_programs.$(OBJEXT): bpf/memory.skel.h

unit_tests += tests/unit/test_meter
tests_unit_test_meter_LDADD = $(unit_libs)
