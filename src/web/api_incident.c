/* What an incident holds beside its profile. assets/api.js describes the reply. */
#include <fcntl.h>
#include <sys/stat.h>

#include "formats/snapshot_json.h"
#include "util/file.h"
#include "util/json_value.h"
#include "util/text.h"
#include "web/api_query.h"
#include "web/routes.h"

enum {
    FILE_LIMIT = 64 << 20
};

struct incident_reader {
    int folder_fd;
    json_t *warnings;
};

static json_t *give_up_on(struct incident_reader *reader, const char *name, const char *reason) {
    CLEANUP(freep) char *warning = xasprintf("cannot read %s: %s", name, reason);
    json_array_append_new(reader->warnings, json_printable(warning));
    return NULL;
}

/* NULL, with a warning unless the file is missing, as it is when a capture was cut short. */
static char *read_file(struct incident_reader *reader, const char *name) {
    CLEANUP(closep)
    int fd = openat(reader->folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    char *text = NULL;
    int r = fd < 0 || fstat(fd, &status) < 0 ? negative_errno()
            : S_ISREG(status.st_mode)        ? file_read_fd(fd, FILE_LIMIT, &text, NULL)
                                             : -ELOOP;
    if (r < 0 && r != -ENOENT)
        give_up_on(reader, name, r == -ELOOP ? "it is not a plain file" : strerror(-r));
    return text;
}

static json_t *read_lines(struct incident_reader *reader, const char *name) {
    CLEANUP(freep) char *text = read_file(reader, name);
    if (!text)
        return NULL;
    json_t *lines = json_array();
    for (char *rest = text; rest && *rest;) {
        char *line = strsep(&rest, "\n");
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        json_array_append_new(lines, json_printable(line));
    }
    return lines;
}

static json_t *read_json(struct incident_reader *reader, const char *name) {
    CLEANUP(freep) char *text = read_file(reader, name);
    json_error_t error;
    return text ? json_loads(text, 0, &error) ?: give_up_on(reader, name, error.text) : NULL;
}

static json_t *read_trigger(struct incident_reader *reader, const char *name) {
    json_auto_t *json = read_json(reader, name);
    if (json && json_unpack(json, "{s[] sF}", "readings", "capture_seconds", &(double){0}) < 0)
        return give_up_on(reader, name, "it does not describe a trigger");
    return TAKE(json);
}

/* The page trusts a snapshot's indexes, so they are checked here. */
static json_t *read_snapshot(struct incident_reader *reader, const char *name) {
    json_auto_t *json = read_json(reader, name);
    CLEANUP(snapshot_unrefp) struct snapshot *snapshot = NULL;
    struct error error;
    if (json && snapshot_from_json(json, &snapshot, &error) < 0)
        return give_up_on(reader, name, error.text);
    return TAKE(json);
}

unsigned handle_incident(struct request *request) {
    CLEANUP(freep) char *path = NULL;
    struct error error;
    int r =
        api_query_incident(request, request_parameter(request, "incident") ?: "", &path, &error);
    if (r < 0)
        return request_fail_with(request, r, &error);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return request_fail(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "cannot read %s: %m", path);

    struct incident_reader reader = {.folder_fd = fd, .warnings = json_array()};
    json_t *snapshots =
        json_pack("{so* so* so*}", "start", read_snapshot(&reader, "threads-start.json"), "middle",
                  read_snapshot(&reader, "threads-middle.json"), "end",
                  read_snapshot(&reader, "threads-end.json"));
    json_t *counters = json_pack("{so* so*}", "start", read_lines(&reader, "counters-start.txt"),
                                 "end", read_lines(&reader, "counters-end.txt"));
    json_t *trigger = read_trigger(&reader, "trigger.json");
    return request_reply_json(request, json_pack("{so? so so so}", "trigger", trigger, "snapshots",
                                                 snapshots, "counters", counters, "warnings",
                                                 reader.warnings));
}
