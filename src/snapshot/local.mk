libstackd_a_SOURCES += \
	src/snapshot/snapshot_builder.c src/snapshot/snapshot_builder.h \
	src/snapshot/snapshots.c src/snapshot/snapshots.h \
	src/snapshot/source_lines.c src/snapshot/source_lines.h
