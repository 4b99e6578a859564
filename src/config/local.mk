libstackd_a_SOURCES += \
	src/config/config.h \
	src/config/schedule.h \
	src/config/value.c src/config/value.h
