libstackd_a_SOURCES += \
	src/daemon/clock_watch.c src/daemon/clock_watch.h \
	src/daemon/commands.c \
	src/daemon/daemon.c src/daemon/daemon.h \
	src/daemon/doze.c src/daemon/doze.h \
	src/daemon/loop.c src/daemon/loop.h \
	src/daemon/own_cost.c src/daemon/own_cost.h \
	src/daemon/profiler.c src/daemon/profiler.h \
	src/daemon/recording.c src/daemon/recording.h \
	src/daemon/status.c src/daemon/status.h \
	src/daemon/tally.c src/daemon/tally.h \
	src/daemon/target.c src/daemon/target.h

sbin_PROGRAMS += stackd
stackd_SOURCES = src/daemon/main.c

dist_man_MANS += man/stackd.7
EXTRA_DIST += src/README.md
