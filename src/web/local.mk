web_scripts = $(addprefix src/web/assets/, api.js replies.js time.js state.js paths.js wording.js \
	screen.js download.js notices.js controls.js chart.js lanes.js heat.js marks.js threads.js \
	top.js locks.js snapshot.js counters.js incident.js findings.js timeline.js layout.js app.js \
	main.js)
EXTRA_DIST += $(web_scripts) $(addprefix src/web/assets/, icon.svg index.html page.css)
EXTRA_DIST += man/web.png tests/bench/page_speed.py tests/bench/stall_page.py
dist_man_MANS += man/stackd-web.8

if HAVE_MICROHTTPD
AM_CPPFLAGS += $(MICROHTTPD_CFLAGS)
LDADD += $(MICROHTTPD_LIBS)
libstackd_a_SOURCES += \
	src/web/address_book.c src/web/address_book.h \
	src/web/api_explain.c \
	src/web/api_incident.c \
	src/web/api_profile.c \
	src/web/api_timeline.c \
	src/web/guard.c src/web/guard.h \
	src/web/history.c src/web/history.h \
	src/web/live.c src/web/live.h \
	src/web/metrics.c \
	src/web/page.c \
	src/web/api_query.c src/web/api_query.h \
	src/web/remote_gperftools.c \
	src/web/remote_pprof.c \
	src/web/request.c src/web/request.h \
	src/web/routes.c src/web/routes.h \
	src/web/server.c src/web/server.h \
	src/web/steps.c src/web/steps.h \
	src/web/window_loads.c src/web/window_loads.h \
	src/web/zoom.c src/web/zoom.h

unit_tests += tests/unit/test_address_book
tests_unit_test_address_book_LDADD = $(unit_libs)

web_includes = $(addprefix src/web/, icon.svg.inc index.html.inc page.css.inc page.js.inc)
BUILT_SOURCES += $(web_includes)
CLEANFILES += $(web_includes)

src/web/page.js.inc: $(viewer_scripts) $(web_scripts)
	$(embed_scripts)

src/web/page.css.inc: $(viewer_styles) src/web/assets/page.css
	$(embed)

src/web/index.html.inc: src/web/assets/index.html
	$(embed)

src/web/icon.svg.inc: src/web/assets/icon.svg
	$(embed)
endif
