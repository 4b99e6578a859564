libstackd_a_SOURCES += \
	src/explain/explain.c src/explain/explain.h \
	src/explain/finding.c src/explain/finding.h \
	src/explain/memory_growth.c src/explain/memory_growth.h \
	src/explain/processes.c src/explain/processes.h \
	src/explain/report.c src/explain/report.h \
	src/explain/subject.c src/explain/subject.h
