#include "push/delivery.h"

#include <string.h>
#include <sys/stat.h>

#include "formats/export.h"
#include "source/query.h"
#include "source/window_info.h"
#include "util/log.h"

static void on_warning(void *data, const char *message) {
    const struct delivery *delivery = data;
    log_message(LOG_WARNING, delivery->target, "%s", message);
}

/* The caller frees the body, even on failure. */
static int encode(struct delivery *delivery, const char *path, const char *kind, struct span *body,
                  struct error *error) {
    CLEANUP(query_clear)
    struct query query = {.type = kind, .utc = true, .observer = {on_warning, .data = delivery}};
    VECTOR_PUSH(&query.input.sources, path);
    CLEANUP(selection_freep) struct selection *selection = NULL;
    int r = query_run(&query, &selection, error);
    if (r < 0)
        return r;
    FILE *stream = open_memstream(&body->text, &body->length);
    r = stream ? export_write(&pprof_export, selection, true, stream, error) : 0;
    if (!stream || fclose(stream) != 0)
        return error_set(error, -ENOMEM, "cannot hold the profile of %s", path);
    return r;
}

/* Enters a file in the list unless `result` is a failure that may pass. Returns such a failure.
 */
static int settle(struct delivery *delivery, struct window_file file, int result,
                  const struct error *error) {
    bool is_for_good = result == -EREMOTE || result == -EBADMSG || result == -ENODATA ||
                       result == -ENOENT || result == -ERANGE || result == -EFBIG ||
                       result == -E2BIG || result == -EISDIR;
    if (result < 0 && !is_for_good)
        return result;
    if (result < 0) {
        delivery->skipped++;
        log_message(LOG_WARNING, delivery->target, "skipped %s: %s", window_file_format(&file).text,
                    error->text);
    }
    int r = sent_files_add(delivery->sent_files, file);
    if (r < 0)
        log_message(LOG_ERR, delivery->target,
                    "cannot write to state_dir: %s; a restart may send windows again",
                    strerror(-r));
    return 0;
}

/* Whether `result` may be due only to the window's having been deleted or moved away. */
static bool failed_as_gone(int result, const char *metadata_path) {
    struct stat status;
    return result < 0 && result != -EAGAIN && lstat(metadata_path, &status) < 0 && errno == ENOENT;
}

static int send_kinds(struct delivery *delivery, const struct window_info *window,
                      struct error *error) {
    json_error_t syntax;
    json_auto_t *metadata = json_load_file(window->path, JSON_DECODE_INT_AS_REAL, &syntax);
    if (!metadata)
        return error_set(error, -EBADMSG, "%s", syntax.text);
    CLEANUP(freep) char *series = pyroscope_series(metadata);

    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        const struct profile_type *type = profile_type_find(profile_kind_name(kind));
        const struct window_part *part = &window->parts[type - profile_types];
        struct window_file file = {delivery->stem, .kind = kind};
        if (part->total <= 0 || sent_files_has(delivery->sent_files, file))
            continue;
        struct span body = {0};
        int r = encode(delivery, part->path, type->name, &body, error);
        if (r >= 0)
            r = pyroscope_send(delivery->server, series, window->time, body, error);
        free(body.text);
        delivery->sent += r >= 0;
        if (!failed_as_gone(r, window->path))
            r = settle(delivery, file, r, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int delivery_run(struct delivery *delivery, struct error *error) {
    CLEANUP(freep) char *path = directory_metadata_path(delivery->folder, delivery->stem);
    CLEANUP(window_info_clear) struct window_info window = {0};
    struct error cause;
    int r = window_info_load(path, false, &window, &cause);
    if (r < 0)
        error_format(error, "cannot read %s: %s", path, cause.text);
    else
        r = send_kinds(delivery, &window, error);
    if (failed_as_gone(r, path)) {
        delivery->is_gone = true;
        delivery->skipped++;
        log_message(LOG_WARNING, delivery->target, "skipped %s: it is gone", path);
        return 0;
    }
    return settle(delivery, (struct window_file){delivery->stem, .metadata = true}, r, error);
}
