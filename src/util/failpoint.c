#include "util/failpoint.h"

#ifdef ENABLE_FAILPOINTS
#include "util/log.h"
#include "util/random.h"
#include "util/text.h"

enum {
    LAST_ERRNO = 133
};

static int act(const char *name, const char *action) {
    const char *milliseconds = text_after(action, "sleep:");
    if (milliseconds) {
        usleep((useconds_t)strtoul(milliseconds, NULL, 10) * 1000);
        return 0;
    }
    for (int code = 1; code <= LAST_ERRNO; code++)
        if (strerrorname_np(code) && text_equal(action, strerrorname_np(code)))
            return -code;
    if (!text_equal(action, "abort"))
        log_error("fail point %s: unknown action '%s'", name, action);
    abort();
}

int failpoint(const char *name) {
    char list[1024];
    const char *setting = getenv("STACKD_FAILPOINTS");
    snprintf(list, sizeof(list), "%s", setting ? setting : "");

    for (char *rest = list; rest;) {
        char *entry = strsep(&rest, ",");
        if (!text_equal(strsep(&entry, "="), name) || !entry)
            continue;
        const char *action = strsep(&entry, "@");
        if (!entry || random_fraction() < strtod(entry, NULL))
            return act(name, action);
    }
    return 0;
}
#endif
