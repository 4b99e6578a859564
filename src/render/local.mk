libstackd_a_SOURCES += \
	src/render/call_graph.c src/render/call_graph.h src/render/call_graph_dot.c \
	src/render/caption.c src/render/caption.h \
	src/render/escape.c src/render/escape.h \
	src/render/figure.h src/render/figure_draw.c src/render/figure_json.c \
	src/render/flame.c src/render/flame.h \
	src/render/flame_tree.c src/render/flame_tree.h \
	src/render/graphviz.c src/render/graphviz.h \
	src/render/order.c src/render/order.h \
	src/render/palette.c src/render/palette.h \
	src/render/stacks.c src/render/stacks.h

# Each script comes after those that it imports.
viewer_scripts = $(addprefix src/render/assets/, dom.js theme.js units.js address.js tree.js \
	reverse.js colors.js paint.js search.js plot.js details.js keys.js toolbar.js viewer.js)
viewer_styles = src/render/assets/base.css src/render/assets/flame.css
EXTRA_DIST += $(viewer_scripts) $(viewer_styles) src/render/assets/standalone.js man/flame.png

# Both recipes turn their prerequisites into the initializer of one C string.
write_bytes = { od -An -v -tu1 | $(SED) 's/[0-9]\{1,\}/&,/g'; echo 0; } >$@
embed = $(AM_V_GEN)$(MKDIR_P) $(@D) && cat $^ | $(write_bytes)
# Modules cannot be imported from inside one file, so they are joined into one plain script. For
# that, an import must be one line, and a top-level name must be unique.
embed_scripts = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
	{ echo '"use strict"; {'; $(SED) -e '/^import /d' -e 's/^export //' $^; echo '}'; } | $(write_bytes)

src/render/standalone.js.inc: $(viewer_scripts) src/render/assets/standalone.js
	$(embed_scripts)

src/render/standalone.css.inc: $(viewer_styles)
	$(embed)

BUILT_SOURCES += src/render/standalone.js.inc src/render/standalone.css.inc
CLEANFILES += src/render/standalone.js.inc src/render/standalone.css.inc
