libstackd_a_SOURCES += \
	src/store/archive.c src/store/archive.h \
	src/store/backlog.c src/store/backlog.h \
	src/store/compress_oldest.c src/store/compress_oldest.h \
	src/store/evictions.c src/store/evictions.h \
	src/store/folder.c src/store/folder.h \
	src/store/gzip_copy.c src/store/gzip_copy.h \
	src/store/incidents.c src/store/incidents.h \
	src/store/inventory.c src/store/inventory.h \
	src/store/metadata.c src/store/metadata.h \
	src/store/name.c src/store/name.h \
	src/store/policy.c src/store/policy.h \
	src/store/retention.c src/store/retention.h \
	src/store/store.c src/store/store.h \
	src/store/window.c src/store/window.h \
	src/store/window_compression.c src/store/window_compression.h \
	src/store/write_pass.c src/store/write_pass.h \
	src/store/writer.c src/store/writer.h

dist_man_MANS += man/stackd-profiles.5

unit_tests += tests/unit/test_window_files tests/unit/test_retention tests/unit/test_store
unit_tests += tests/unit/test_compression
tests_unit_test_compression_LDADD = $(unit_libs)
tests_unit_test_window_files_LDADD = $(unit_libs)
tests_unit_test_retention_LDADD = $(unit_libs)
tests_unit_test_store_LDADD = $(unit_libs)
EXTRA_DIST += tests/unit/sample_window.h
EXTRA_DIST += tests/fixtures/format1 tests/fixtures/release-0.1
