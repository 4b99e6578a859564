libstackd_a_SOURCES += \
	src/runtime/perf_map.c src/runtime/perf_map.h \
	src/runtime/runtime.h \
	src/runtime/runtimes.c src/runtime/runtimes.h
