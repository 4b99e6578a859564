#include "daemon/daemon.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "daemon/profiler.h"
#include "store/store.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/timer.h"

/* A disk that hangs must not keep the daemon from stopping. */
#define STOP_LIMIT (20 * USEC_PER_SEC)

struct daemon {
    const char *config_path;
    struct config *config;
    struct config *next_config; /* while it is being applied */

    sd_event *loop;
    struct pool *pool;
    struct store *store;
    struct profiler *profiler;

    bool configuring;
    bool reload_wanted;
    bool stop_wanted;
    struct timer stop_timer;
};

static void on_window(void *data, struct window *window) {
    store_submit(((struct daemon *)data)->store, window);
}

static void on_stored(void *data, const char *failure) {
    struct daemon *daemon = data;
    if (failure)
        log_error("stopping with windows unwritten: %s", failure);
    sd_event_exit(daemon->loop, EXIT_SUCCESS);
}

static void on_finished(void *data) {
    struct daemon *daemon = data;
    store_sync(daemon->store, on_stored, daemon);
}

static void on_stop_limit(void *data) {
    log_error("giving up on writing the last windows");
    sd_event_exit(((struct daemon *)data)->loop, EXIT_FAILURE);
}

static void reload(struct daemon *daemon);

static void on_configured(void *data) {
    struct daemon *daemon = data;
    if (daemon->next_config) {
        config_free(daemon->config);
        daemon->config = TAKE(daemon->next_config);
    }
    daemon->configuring = false;
    size_t count = daemon->config->targets.count;
    if (count == 0)
        log_warning("%s has no [target NAME] section, so there is nothing to profile",
                    daemon->config_path);
    else
        log_info("profiling %zu target%s into %s", count, count == 1 ? "" : "s",
                 daemon->config->output_dir);
    sd_notify(0, "READY=1");

    if (daemon->stop_wanted)
        profiler_finish(daemon->profiler, on_finished, daemon);
    else if (daemon->reload_wanted)
        reload(daemon);
}

static void reload(struct daemon *daemon) {
    daemon->reload_wanted = daemon->configuring;
    if (daemon->configuring || daemon->stop_wanted)
        return;
    struct error error;
    CLEANUP(config_freep) struct config *config = NULL;
    if (config_load(daemon->config_path, &config, &error) < 0 ||
        store_reconfigure(daemon->store, config, &error) < 0) {
        log_error("not reloaded, and going on as before: %s", error.text);
        return;
    }
    sd_notify(0, "RELOADING=1");
    daemon->configuring = true;
    daemon->next_config = TAKE(config);
    profiler_configure(daemon->profiler, daemon->next_config, on_configured, daemon);
}

static void stop(struct daemon *daemon) {
    if (daemon->stop_wanted)
        return;
    daemon->stop_wanted = true;
    sd_notify(0, "STOPPING=1");
    timer_set_in(&daemon->stop_timer, STOP_LIMIT);
    if (!daemon->configuring)
        profiler_finish(daemon->profiler, on_finished, daemon);
}

static int on_signal(sd_event_source *source UNUSED, const struct signalfd_siginfo *signal,
                     void *data) {
    if (signal->ssi_signo == SIGHUP)
        reload(data);
    else
        stop(data);
    return 0;
}

static int make_loop(struct daemon *daemon) {
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    int r = sd_event_new(&daemon->loop);
    for (size_t i = 0; r >= 0 && i < COUNT_OF(signals); i++) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, signals[i]);
        sigprocmask(SIG_BLOCK, &set, NULL);
        r = sd_event_add_signal(daemon->loop, NULL, signals[i], on_signal, daemon);
    }
    if (r >= 0)
        r = sd_event_set_watchdog(daemon->loop, true);
    return r < 0 ? r : pool_new(daemon->loop, &daemon->pool);
}

/* Each CPU takes a descriptor. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int start(struct daemon *daemon, struct error *error) {
    raise_descriptor_limit();
    signal(SIGPIPE, SIG_IGN);
    int r = make_loop(daemon);
    if (r < 0)
        return error_set(error, r, "cannot make an event loop: %s", strerror(-r));
    timer_init(&daemon->stop_timer, daemon->loop, on_stop_limit, daemon);

    r = profiler_new(daemon->loop, daemon->pool, daemon->config, on_window, daemon,
                     &daemon->profiler, error);
    if (r >= 0)
        r = store_new(daemon->pool, daemon->config, &daemon->store, error);
    if (r < 0)
        return r;
    daemon->configuring = true;
    profiler_configure(daemon->profiler, daemon->config, on_configured, daemon);
    return 0;
}

int daemon_run(const char *config_path, struct config *config) {
    struct daemon daemon = {.config_path = config_path, .config = config};
    struct error error = {"the event loop failed"};
    int r = start(&daemon, &error);
    if (r >= 0)
        r = sd_event_loop(daemon.loop);
    if (r < 0)
        log_error("%s", error.text);

    pool_free(daemon.pool);
    profiler_free(daemon.profiler);
    store_free(daemon.store);
    timer_clear(&daemon.stop_timer);
    sd_event_unref(daemon.loop);
    config_free(daemon.config);
    config_free(daemon.next_config);
    return r < 0 ? EXIT_FAILURE : r;
}
