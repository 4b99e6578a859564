/* The page's files, which are built into the program. */
#include "web/routes.h"

static const unsigned char html[] = {
#include "src/web/index.html.inc"
};

static const unsigned char script[] = {
#include "src/web/page.js.inc"
};

static const unsigned char style[] = {
#include "src/web/page.css.inc"
};

static const unsigned char icon[] = {
#include "src/web/icon.svg.inc"
};

static unsigned reply_with(struct request *request, const char *type, const unsigned char *text) {
    request->content_type = type;
    fputs((const char *)text, request->reply);
    return MHD_HTTP_OK;
}

unsigned handle_page(struct request *request) {
    return reply_with(request, "text/html; charset=utf-8", html);
}

unsigned handle_script(struct request *request) {
    return reply_with(request, "text/javascript; charset=utf-8", script);
}

unsigned handle_style(struct request *request) {
    return reply_with(request, "text/css; charset=utf-8", style);
}

unsigned handle_icon(struct request *request) {
    return reply_with(request, "image/svg+xml", icon);
}
