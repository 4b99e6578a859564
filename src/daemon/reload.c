#include "daemon/reload.h"

#include <systemd/sd-daemon.h>

#include "config/value.h"
#include "daemon/daemon.h"
#include "store/folder.h"
#include "util/clock.h"
#include "util/log.h"

/* Less than clients and systemd wait, so that they hear the cause. */
#define PATIENCE (45 * USEC_PER_SEC)

struct config_job {
    struct daemon *daemon;
    const char *path;
    char *output_dir; /* the one in force */
    struct config *config;
    int result;
    struct error error;
};

static void answer_all(control_request_list *requests, const char *failure) {
    VECTOR_FOREACH (request, requests) {
        if (failure)
            control_refuse(*request, "%s", failure);
        else
            control_reply(*request, NULL);
    }
    VECTOR_CLEAR(requests);
}

static void on_out_of_patience(void *data) {
    struct reload *reload = data;
    struct error error;
    error_format(&error,
                 "the reload has waited %s for a disk, or for the look-up of a user or group; it "
                 "goes on once they answer",
                 value_format_duration(PATIENCE).text);
    log_warning("%s", error.text);
    answer_all(&reload->waiters, error.text);
    answer_all(&reload->askers, error.text);
}

void reload_init(struct daemon *daemon) {
    daemon->reload.under_way = true;
    timer_init(&daemon->reload.patience, daemon->loop, on_out_of_patience, &daemon->reload);
}

void reload_clear(struct reload *reload) {
    timer_clear(&reload->patience);
    VECTOR_CLEAR(&reload->askers);
    VECTOR_CLEAR(&reload->waiters);
}

static void read_config(void *data) {
    struct config_job *job = data;
    job->result = config_load(job->path, &job->config, &job->error);
    /* The store opens a new directory on the loop. If its disk is stuck, be stuck here instead. */
    if (job->result >= 0)
        (void)folder_same(job->config->output_dir, job->output_dir);
}

static void on_config_read(void *data, bool abandoned) {
    CLEANUP(freep) struct config_job *job = data;
    CLEANUP(config_freep) struct config *config = job->config;
    struct daemon *daemon = job->daemon;
    free(job->output_dir);
    if (abandoned || daemon->stopping)
        return;
    if (job->result >= 0 && store_reconfigure(daemon->store, config, &job->error) >= 0) {
        daemon_apply(daemon, TAKE(config));
        return;
    }
    log_error("not reloaded, and going on as before: %s", job->error.text);
    reload_end(daemon, job->error.text);
}

void reload_ask(struct daemon *daemon, struct control_request *asker) {
    struct reload *reload = &daemon->reload;
    if (asker)
        VECTOR_PUSH(&reload->askers, asker);
    if (!timer_is_set(&reload->patience))
        timer_set_in(&reload->patience, PATIENCE);
    reload->wanted = reload->under_way;
    if (reload->under_way || daemon->stopping)
        return;

    sd_notify(0, "RELOADING=1");
    reload->under_way = true;
    reload->waiters = reload->askers;
    reload->askers = (control_request_list){0};
    struct config_job job = {.daemon = daemon,
                             .path = daemon->config_path,
                             .output_dir = xstrdup(daemon->config->output_dir)};
    pool_submit_urgent(daemon->pool, read_config, on_config_read, xmemdup(&job, sizeof(job)));
}

void reload_end(struct daemon *daemon, const char *failure) {
    struct reload *reload = &daemon->reload;
    timer_unset(&reload->patience);
    reload->under_way = false;
    sd_notify(0, "READY=1");
    answer_all(&reload->waiters, failure);
    if (reload->wanted)
        reload_ask(daemon, NULL);
}
