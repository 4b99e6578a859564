libstackd_a_SOURCES += \
	src/control/access.c src/control/access.h \
	src/control/address.h \
	src/control/client.c src/control/client.h \
	src/control/listener.c src/control/listener.h \
	src/control/server.c src/control/server.h
