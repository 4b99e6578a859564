libstackd_a_SOURCES += \
	src/binary/cache.c src/binary/cache.h \
	src/binary/index.c src/binary/index.h \
	src/binary/index_format.h \
	src/binary/indexer.c src/binary/indexer.h \
	src/binary/job.c src/binary/job.h \
	src/binary/kallsyms.c src/binary/kallsyms.h \
	src/binary/mapping.c src/binary/mapping.h

check_PROGRAMS += tests/bench/index_files
