libstackd_a_SOURCES += \
	src/kernel/deferred.c src/kernel/deferred.h \
	src/kernel/host.c src/kernel/host.h \
	src/kernel/programs.c src/kernel/programs.h \
	src/kernel/raw_sums.c src/kernel/raw_sums.h \
	src/kernel/ticker.c src/kernel/ticker.h \
	src/kernel/unwind_tables.c src/kernel/unwind_tables.h

unit_tests += tests/unit/test_host
tests_unit_test_host_LDADD = $(unit_libs)
