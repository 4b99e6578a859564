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
