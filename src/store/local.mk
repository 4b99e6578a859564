libstackd_a_SOURCES += \
	src/store/name.c src/store/name.h \
	src/store/store.h \
	src/store/window.c src/store/window.h
