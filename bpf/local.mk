bpf_sources = \
	bpf/iterator.h \
	bpf/kernel.h \
	bpf/lifecycle.h \
	bpf/mapping.h \
	bpf/off_cpu.h \
	bpf/on_cpu.h \
	bpf/open_waits.h \
	bpf/shared.h \
	bpf/snapshot.h \
	bpf/stackd.bpf.c \
	bpf/sums.h \
	bpf/threads.h \
	bpf/unwind_table.h \
	bpf/walk.h \
	bpf/walk_threads.h \
	bpf/x86_64/registers.h \
	bpf/x86_64/unwind_rule.h \
	bpf/x86_64/unwind_step.h

# v3 has the atomic exchanges with which waits are claimed.
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -fno-stack-protector -Wall -Wextra \
	-Wno-unused-parameter -Wno-missing-field-initializers $(WERROR_CFLAGS) \
	-ffile-prefix-map=$(top_srcdir)/= -fdebug-compilation-dir=. \
	-idirafter /usr/include/$(MULTIARCH) $(DEPS_CFLAGS)

# Linking drops the DWARF, which would otherwise be built into the programs.
bpf/stackd.skel.h: $(bpf_sources)
	$(AM_V_at)$(MKDIR_P) bpf
	$(AM_V_GEN)$(CLANG) $(BPF_CFLAGS) -c $(srcdir)/bpf/stackd.bpf.c -o bpf/stackd.bpf.o
	$(AM_V_at)$(BPFTOOL) gen object bpf/stackd.linked.o bpf/stackd.bpf.o
	$(AM_V_at)$(BPFTOOL) gen skeleton bpf/stackd.linked.o name stackd_bpf >$@.tmp && mv $@.tmp $@

BUILT_SOURCES += bpf/stackd.skel.h
CLEANFILES += bpf/stackd.skel.h bpf/stackd.bpf.o bpf/stackd.linked.o
EXTRA_DIST += $(bpf_sources)
src/sampler/programs.$(OBJEXT): bpf/stackd.skel.h
