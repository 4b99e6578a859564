# A runtime that only builds with fail points have.
bpf_headers += tests/toy/step.h tests/toy/toy.h
workloads += tests/programs/toy
tests/programs/toy: $(srcdir)/tests/toy/toy.h

if FAILPOINTS
libstackd_a_SOURCES += tests/toy/descriptor.c
BPF_CFLAGS += -DENABLE_FAILPOINTS
endif
