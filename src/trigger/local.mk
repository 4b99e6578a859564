libstackd_a_SOURCES += \
	src/trigger/alarm.c src/trigger/alarm.h \
	src/trigger/capture.c src/trigger/capture.h \
	src/trigger/counters.c src/trigger/counters.h \
	src/trigger/probe.c src/trigger/probe.h \
	src/trigger/proc_reader.c src/trigger/proc_reader.h \
	src/trigger/triggers.c src/trigger/triggers.h

unit_tests += tests/unit/test_trigger tests/unit/test_threads_write
tests_unit_test_trigger_LDADD = $(unit_libs)
tests_unit_test_threads_write_LDADD = $(unit_libs)

unit_tests += tests/unit/test_timeline
tests_unit_test_timeline_SOURCES = tests/unit/test_timeline.c \
	tests/unit/simulation/host.c \
	tests/unit/simulation/sampler.c \
	tests/unit/simulation/simulation.h \
	tests/unit/simulation/time.c
tests_unit_test_timeline_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=clock_gettime
tests_unit_test_timeline_LDADD = $(unit_libs)
