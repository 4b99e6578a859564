libstackd_a_SOURCES += \
	src/unwind/compile.h
