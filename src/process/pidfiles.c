#include "process/pidfiles.h"

#include <fcntl.h>
#include <limits.h>

#include "process/procfs.h"
#include "util/clock.h"
#include "util/timer.h"

#define POLL_INTERVAL USEC_PER_SEC

struct content {
    pid_t pid;
    time_t modified;
};

struct pidfile {
    char *path;
    size_t target;
    size_t index;
    struct content reported;
    struct content found;
};

struct pidfiles {
    struct pool *pool;
    pidfile_changed_fn changed; /* NULL once freed, if a job still has the object */
    void *data;
    VECTOR(struct pidfile) files;
    struct timer timer;
    bool reading;
    bool read;
};

/* The PID comes first; PostgreSQL, for one, writes more lines after it. */
static struct content read_pidfile(const char *path) {
    CLEANUP(closep) int place = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0 || !S_ISREG(status.st_mode))
        return (struct content){0};
    CLEANUP(closep) int fd = procfs_reopen(place);
    char text[32] = {0};
    long pid = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtol(text, NULL, 10) : 0;
    return (struct content){pid > 0 && pid <= INT_MAX ? (pid_t)pid : 0, status.st_mtime};
}

static void read_all(void *data) {
    VECTOR_FOREACH (file, &((struct pidfiles *)data)->files)
        file->found = read_pidfile(file->path);
}

static void on_read(void *data, bool abandoned) {
    struct pidfiles *pidfiles = data;
    pidfiles->reading = false;
    if (!pidfiles->changed) {
        pidfiles_free(pidfiles);
        return;
    }
    if (abandoned)
        return;

    pidfiles->read = true;
    VECTOR_FOREACH (file, &pidfiles->files) {
        if (file->found.pid != file->reported.pid ||
            file->found.modified != file->reported.modified)
            pidfiles->changed(pidfiles->data, file->target, file->index, file->found.pid,
                              file->found.modified);
        file->reported = file->found;
    }
    timer_set_in(&pidfiles->timer, POLL_INTERVAL);
}

static void poll_files(void *data) {
    struct pidfiles *pidfiles = data;
    pidfiles->reading = true;
    pool_submit(pidfiles->pool, read_all, on_read, pidfiles);
}

struct pidfiles *pidfiles_new(sd_event *loop, struct pool *pool, const struct config *config,
                              pidfile_changed_fn changed, void *data) {
    struct pidfiles *pidfiles = NEW(struct pidfiles);
    *pidfiles = (struct pidfiles){pool, changed, data};
    timer_init(&pidfiles->timer, loop, poll_files, pidfiles);
    for (size_t target = 0; target < config->targets.count; target++) {
        const string_list *paths = &config->targets.items[target].selectors.pidfiles;
        for (size_t i = 0; i < paths->count; i++)
            VECTOR_PUSH(&pidfiles->files, (struct pidfile){xstrdup(paths->items[i]), target, i});
    }
    pidfiles->read = pidfiles->files.count == 0;
    if (!pidfiles->read)
        poll_files(pidfiles);
    return pidfiles;
}

void pidfiles_free(struct pidfiles *pidfiles) {
    if (!pidfiles)
        return;
    timer_clear(&pidfiles->timer);
    pidfiles->changed = NULL;
    if (pidfiles->reading)
        return;
    VECTOR_FOREACH (file, &pidfiles->files)
        free(file->path);
    VECTOR_CLEAR(&pidfiles->files);
    free(pidfiles);
}

bool pidfiles_are_read(const struct pidfiles *pidfiles) {
    return pidfiles->read;
}
