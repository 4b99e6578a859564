libstackd_a_SOURCES += \
	src/analysis/annotate.c src/analysis/annotate.h \
	src/analysis/top.c src/analysis/top.h
