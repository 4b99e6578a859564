libstackd_a_SOURCES += \
	src/worker/packet.c src/worker/packet.h \
	src/worker/protocol.h \
	src/worker/sandbox.c src/worker/sandbox.h \
	src/worker/spawner.c src/worker/spawner.h \
	src/worker/worker.c src/worker/worker.h

unit_tests += tests/unit/test_worker
tests_unit_test_worker_LDADD = $(binary_lab_libs)
