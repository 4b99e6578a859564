dist_man_MANS += man/stackd-push.8

if HAVE_CURL
AM_CPPFLAGS += $(CURL_CFLAGS)
LDADD += $(CURL_LIBS)
libstackd_a_SOURCES += \
	src/push/credentials.c src/push/credentials.h \
	src/push/delivery.c src/push/delivery.h \
	src/push/outbox.c src/push/outbox.h \
	src/push/sent_files.c src/push/sent_files.h \
	src/push/pusher.c src/push/pusher.h \
	src/push/pyroscope.c src/push/pyroscope.h \
	src/push/pyroscope_limits.h \
	src/push/splitter.c src/push/splitter.h \
	src/push/stop.c src/push/stop.h
endif
