#include "push/pusher.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "push/delivery.h"
#include "push/stop.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/random.h"
#include "util/text.h"

#define POLL_INTERVAL USEC_PER_SEC
#define SHORTEST_BACKOFF (250 * USEC_PER_MSEC)
#define LONGEST_BACKOFF (60 * USEC_PER_SEC)
#define FILE_RETRY_INTERVAL (10 * USEC_PER_SEC)

/* One target's windows. */
struct queue {
    char *target;
    char *folder;
    struct sent_files *sent_files;
    struct outbox outbox;
    time_t scanned_mtime;
    uint64_t resume_time; /* after trouble with its files */
    uint64_t retry_time;  /* of the windows that are set aside */
    uint64_t retry_backoff;
};

struct pusher {
    const struct config *config;
    struct pyroscope *server;
    int state_fd;
    VECTOR(struct queue) queues;
    uint64_t resume_time; /* after trouble with the output directory */
    uint64_t backoff;     /* 0 while the server takes what it is sent */
    bool retries;         /* what was set aside */
    size_t turn;
    size_t sent;
    size_t failures;
};

static int open_state(const char *path, struct error *error) {
    (void)mkdir(path, 0750);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || access(path, W_OK) < 0)
        return error_set(error, -EINVAL,
                         "cannot keep the place in %s: %m; set state_dir under [push] to a "
                         "directory that this user can write",
                         path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, -EBUSY,
                         "another stackctl push uses %s; stop it, or set state_dir under [push]",
                         path);
    return take_fd(&fd);
}

int pusher_new(const struct config *config, struct pusher **pusher, struct error *error) {
    CLEANUP(pusher_freep) struct pusher *made = NEW(struct pusher);
    *made = (struct pusher){config, .state_fd = -1};
    int r = pyroscope_new(&config->push, &made->server, error);
    if (r < 0)
        return r;
    made->state_fd = open_state(config->push.state_dir, error);
    if (made->state_fd < 0)
        return made->state_fd;
    *pusher = TAKE(made);
    return 0;
}

void pusher_free(struct pusher *pusher) {
    if (!pusher)
        return;
    VECTOR_FOREACH (queue, &pusher->queues) {
        free(queue->target);
        free(queue->folder);
        sent_files_free(queue->sent_files);
        outbox_clear(&queue->outbox);
    }
    VECTOR_CLEAR(&pusher->queues);
    pyroscope_free(pusher->server);
    closep(&pusher->state_fd);
    free(pusher);
}

/* Returns when to look at the files again. */
static uint64_t report_files(struct pusher *pusher, const char *target, const struct error *error) {
    log_message(LOG_ERR, target, "%s", error->text);
    pusher->failures++;
    return clock_now(CLOCK_MONOTONIC) + FILE_RETRY_INTERVAL;
}

static void add_queue(struct pusher *pusher, const char *target) {
    VECTOR_FOREACH (queue, &pusher->queues)
        if (text_equal(queue->target, target))
            return;
    char *folder = xasprintf("%s/%s", pusher->config->output_dir, target);
    VECTOR_PUSH(&pusher->queues, (struct queue){xstrdup(target), folder});
}

/* Goes by the folders, since the daemon may have been reloaded with other targets. */
static void find_targets(struct pusher *pusher) {
    if (clock_now(CLOCK_MONOTONIC) < pusher->resume_time)
        return;
    CLEANUP(directory_clear) struct directory output = {0};
    struct error error;
    if (directory_scan(pusher->config->output_dir, &output, &error) < 0)
        pusher->resume_time = report_files(pusher, NULL, &error);
    VECTOR_FOREACH (name, &output.subfolders)
        if (config_name_is_valid(*name))
            add_queue(pusher, *name);
}

static int refill(const struct pusher *pusher, struct queue *queue, struct error *error) {
    struct stat status;
    if (stat(queue->folder, &status) < 0)
        return errno == ENOENT ? 0 : directory_access_error(error, negative_errno(), queue->folder);
    if (status.st_mtime == queue->scanned_mtime)
        return 0;
    int r = queue->sent_files
                ? 0
                : sent_files_open(pusher->state_fd, queue->target, &queue->sent_files);
    if (r < 0)
        return error_set(error, r, "cannot read its place in %s: %s",
                         pusher->config->push.state_dir, strerror(-r));

    /* Within the same second, the folder could change again and keep its time. */
    bool is_settled = status.st_mtime < time(NULL);
    CLEANUP(directory_clear) struct directory folder = {0};
    r = directory_scan(queue->folder, &folder, error);
    if (r < 0)
        return r;
    queue->scanned_mtime = is_settled ? status.st_mtime : 0;
    outbox_refill(&queue->outbox, &folder, queue->sent_files);
    r = sent_files_trim(queue->sent_files, &folder);
    if (r < 0)
        log_message(LOG_WARNING, queue->target, "cannot tidy state_dir: %s", strerror(-r));
    return 0;
}

/* Doubles `backoff`. Returns it with jitter, so that a fleet does not come back all at once. */
static uint64_t back_off(uint64_t *backoff) {
    uint64_t doubled = *backoff ? 2 * *backoff : SHORTEST_BACKOFF;
    *backoff = doubled < LONGEST_BACKOFF ? doubled : LONGEST_BACKOFF;
    return *backoff - (uint64_t)(random_fraction() * (double)*backoff / 2);
}

static bool has_window_due(const struct pusher *pusher, const struct queue *queue) {
    return queue->outbox.fresh.count > 0 || (queue->outbox.set_aside.count > 0 && pusher->retries &&
                                             clock_now(CLOCK_MONOTONIC) >= queue->retry_time);
}

static int deliver_next(struct pusher *pusher, struct queue *queue, struct error *error) {
    bool is_retry = queue->outbox.fresh.count == 0;
    struct delivery delivery = {.server = pusher->server,
                                .sent_files = queue->sent_files,
                                .target = queue->target,
                                .folder = queue->folder,
                                .window = outbox_next(&queue->outbox)};
    int r = delivery_run(&delivery, error);
    pusher->sent += delivery.sent;
    pusher->failures += delivery.skipped + (r == -EBUSY);
    if (delivery.is_gone)
        queue->scanned_mtime = 0; /* a folder that is moved back has its old time */
    if (is_retry && delivery.sent > 0)
        queue->retry_backoff = 0;
    if (is_retry && r == -EBUSY)
        queue->retry_time = clock_now(CLOCK_MONOTONIC) + back_off(&queue->retry_backoff);
    if (r >= 0)
        outbox_end_turn(&queue->outbox);
    return r;
}

/* Returns 1 if it dealt with a window, 0 if there is none to deal with now, -EAGAIN or -EBUSY. */
static int advance(struct pusher *pusher, struct queue *queue, struct error *error) {
    if (clock_now(CLOCK_MONOTONIC) < queue->resume_time)
        return 0;
    int r = queue->outbox.fresh.count > 0 ? 0 : refill(pusher, queue, error);
    if (r >= 0 && !has_window_due(pusher, queue))
        return 0;
    if (r >= 0)
        r = deliver_next(pusher, queue, error);
    if (r >= 0)
        return 1;
    if (r == -EAGAIN || r == -EBUSY)
        return r;
    queue->resume_time = report_files(pusher, queue->target, error);
    return 0;
}

/* Gives the targets one window each in turn, until none has any due. Fails with -EAGAIN or
 * -EBUSY. */
static int catch_up(struct pusher *pusher, struct error *error) {
    find_targets(pusher);
    for (size_t idle = 0; idle < pusher->queues.count && !stop_requested(0);) {
        size_t sent = pusher->sent;
        int r =
            advance(pusher, &pusher->queues.items[pusher->turn++ % pusher->queues.count], error);
        if (pusher->sent > sent && pusher->backoff) {
            log_info("%s takes profiles again", pusher->config->push.url);
            pusher->backoff = 0;
        }
        if (r < 0)
            return r;
        idle = r > 0 ? 0 : idle + 1;
    }
    return 0;
}

/* A refusal that may be due to one profile must not hold up the others for long. */
static uint64_t pause_after(struct pusher *pusher, int failure) {
    uint64_t pause = back_off(failure == -EBUSY ? &(uint64_t){0} : &pusher->backoff);
    uint64_t asked = pyroscope_retry_after(pusher->server);
    return asked > pause ? asked : pause;
}

void pusher_follow(struct pusher *pusher) {
    pusher->retries = true;
    uint64_t pause;
    do {
        struct error error;
        int r = catch_up(pusher, &error);
        pause = r < 0 ? pause_after(pusher, r) : POLL_INTERVAL;
        if (r < 0 && !stop_requested(0))
            log_warning("%s; %s in %.1f s", error.text,
                        r == -EBUSY ? "keeping that profile for later, and going on"
                                    : "trying again",
                        (double)pause / USEC_PER_SEC);
    } while (!stop_requested(pause));
}

bool pusher_drain(struct pusher *pusher) {
    int r;
    do {
        struct error error;
        r = catch_up(pusher, &error);
        if (r < 0)
            log_error("%s", error.text);
    } while (r == -EBUSY && pyroscope_retry_after(pusher->server) == 0);
    log_info("profiles sent: %zu", pusher->sent);
    return r >= 0 && pusher->failures == 0 && !stop_requested(0);
}
