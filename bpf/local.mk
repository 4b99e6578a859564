bpf_sources = \
	bpf/abi/heap.h \
	bpf/abi/kernel_types.h \
	bpf/abi/runtime.h \
	bpf/abi/shared.h \
	bpf/abi/unwind_table.h \
	bpf/abi/verified_once.h \
	bpf/arch/x86_64/calls.h \
	bpf/arch/x86_64/registers.h \
	bpf/arch/x86_64/unwind_rule.h \
	bpf/arch/x86_64/unwind_step.h \
	bpf/hooks/growth.h \
	bpf/hooks/heap.h \
	bpf/hooks/iterator.h \
	bpf/hooks/large.h \
	bpf/hooks/lifecycle.h \
	bpf/hooks/off_cpu.h \
	bpf/hooks/on_cpu.h \
	bpf/hooks/open_waits.h \
	bpf/hooks/snapshot.h \
	bpf/hooks/switch_out.h \
	bpf/hooks/walk_threads.h \
	bpf/memory.bpf.c \
	bpf/runtime/hotspot/code.h \
	bpf/runtime/hotspot/frame.h \
	bpf/runtime/hotspot/hotspot.h \
	bpf/runtime/hotspot/interpreter.h \
	bpf/runtime/hotspot/layout.h \
	bpf/runtime/hotspot/step.h \
	bpf/runtime/hotspot/stubs.h \
	bpf/stackd.bpf.c \
	bpf/sums/bytes.h \
	bpf/sums/meter.h \
	bpf/sums/sums.h \
	bpf/sums/waits.h \
	bpf/walk/mapping.h \
	bpf/walk/rules.h \
	bpf/walk/threads.h \
	bpf/walk/walk.h

# v3 has the atomic exchanges with which waits are claimed. Code from -Oz runs as fast as that from
# -O2, and is verified in as little as half the time.
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -Oz -g -fno-stack-protector -Wall -Wextra \
	-Wno-unused-parameter -Wno-missing-field-initializers $(WERROR_CFLAGS) \
	-ffile-prefix-map=$(top_srcdir)/= -fdebug-compilation-dir=. \
	-iquote $(top_srcdir) -idirafter /usr/include/$(MULTIARCH) $(DEPS_CFLAGS)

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
src/kernel/programs.$(OBJEXT): bpf/stackd.skel.h
src/kind/memory_programs.$(OBJEXT): bpf/memory.skel.h

unit_tests += tests/unit/test_meter
tests_unit_test_meter_LDADD = $(unit_libs)
