libstackd_a_SOURCES += \
	src/sampler/channel.c \
	src/sampler/collector.c src/sampler/collector.h \
	src/sampler/deferred.c src/sampler/deferred.h \
	src/sampler/finder.c src/sampler/finder.h \
	src/sampler/harvest.c src/sampler/harvest.h \
	src/sampler/host.c src/sampler/host.h \
	src/sampler/internal.h \
	src/sampler/kernel_names.c src/sampler/kernel_names.h \
	src/sampler/library.c src/sampler/library.h \
	src/sampler/mapped_files.c src/sampler/mapped_files.h \
	src/sampler/memory_kinds.c \
	src/sampler/open_waits.c src/sampler/open_waits.h \
	src/sampler/programs.c src/sampler/programs.h \
	src/sampler/sampler.c src/sampler/sampler.h \
	src/sampler/slice.c src/sampler/slice.h \
	src/sampler/snapshot_draft.c src/sampler/snapshot_draft.h \
	src/sampler/snapshots.c \
	src/sampler/source_lines.c src/sampler/source_lines.h \
	src/sampler/stack_namer.c src/sampler/stack_namer.h \
	src/sampler/tables.c src/sampler/tables.h \
	src/sampler/ticker.c src/sampler/ticker.h

unit_tests += tests/unit/test_host tests/unit/test_stack_namer
tests_unit_test_host_LDADD = $(unit_libs)
tests_unit_test_stack_namer_LDADD = $(unit_libs)
