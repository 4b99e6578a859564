libstackd_a_SOURCES += \
	src/memory/heap_advice.c src/memory/heap_advice.h \
	src/memory/heap_ledger.c src/memory/heap_ledger.h \
	src/memory/heap_library.c src/memory/heap_library.h \
	src/memory/heap_probes.c src/memory/heap_probes.h \
	src/memory/memory_programs.c src/memory/memory_programs.h \
	src/memory/probe_set.c src/memory/probe_set.h

dist_man_MANS += man/stackd-memory.7
EXTRA_DIST += tests/bench/heap_cost.py tests/bench/malloc_pairs.c
