libstackd_a_SOURCES += \
	src/kind/cpu.c \
	src/kind/heap/advice.c src/kind/heap/advice.h \
	src/kind/heap/heap_library.c src/kind/heap/heap_library.h \
	src/kind/heap/heap_programs.h \
	src/kind/heap/held_stacks.c src/kind/heap/held_stacks.h \
	src/kind/heap/probe_set.c src/kind/heap/probe_set.h \
	src/kind/heap/probes.c src/kind/heap/probes.h \
	src/kind/kind.h \
	src/kind/large.c \
	src/kind/memory.c \
	src/kind/offcpu.c \
	src/kind/open_waits.c src/kind/open_waits.h \
	src/kind/wakers.c src/kind/wakers.h

dist_man_MANS += man/stackd-memory.7
EXTRA_DIST += tests/bench/heap_cost.py tests/bench/malloc_pairs.c
