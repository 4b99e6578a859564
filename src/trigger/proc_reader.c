#include "trigger/proc_reader.h"

#include <fcntl.h>
#include <math.h>

#include "process/facts.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

enum {
    PRESSURE_BYTES = 1024
};

/* In microseconds. */
struct process_times {
    pid_t pid;
    pid_t parent;
    uint64_t started;
    uint64_t own;
    uint64_t children; /* as much as has been counted */
};

static struct process_times *read_times(pid_t pid) {
    char path[32];
    struct procfs_stat stat;
    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    if (procfs_read_stat(AT_FDCWD, path, &stat) < 0)
        return NULL;
    struct process_times times = {pid, stat.parent, stat.started, stat.cpu_time,
                                  stat.children_cpu_time};
    return xmemdup(&times, sizeof(times));
}

static struct process_times *find_same(const struct table *table,
                                       const struct process_times *times) {
    struct process_times *found = table_get(table, (uint64_t)times->pid);
    return found && found->started == times->started ? found : NULL;
}

/* A child's whole time goes to its parent when it is reaped, though some was counted already. */
static void settle_leavers(const struct table *last, const struct table *present) {
    const struct process_times *times;
    TABLE_FOREACH (times, last) {
        if (find_same(present, times))
            continue;
        struct process_times *heir = table_get(last, (uint64_t)times->parent);
        for (size_t step = 0; heir && !find_same(present, heir) && step < last->count; step++)
            heir = table_get(last, (uint64_t)heir->parent);
        if (heir)
            heir->children += times->own + times->children;
    }
}

/* Microseconds of CPU since the last reading. */
static uint64_t read_cpu(struct proc_reader *reader, const pid_list *pids) {
    struct table present = {0};
    struct process_times *times;
    VECTOR_FOREACH (pid, pids)
        if ((times = read_times(*pid)))
            free(table_put(&present, (uint64_t)*pid, times));
    /* One that was reaped meanwhile may already be in its parent's figures. */
    VECTOR_FOREACH (pid, pids)
        if (getpgid(*pid) < 0 && errno == ESRCH)
            free(table_remove(&present, (uint64_t)*pid));
    settle_leavers(&reader->last_processes, &present);

    uint64_t used = 0;
    TABLE_FOREACH (times, &present) {
        static const struct process_times newborn;
        const struct process_times *last = find_same(&reader->last_processes, times);
        if (!last)
            last = times->started + procfs_clock_tick() > reader->last_time ? &newborn : times;
        if (times->children < last->children)
            times->children = last->children;
        used += times->own > last->own ? times->own - last->own : 0;
        used += reader->with_children ? times->children - last->children : 0;
    }
    table_clear(&reader->last_processes, free);
    reader->last_processes = present;
    return used;
}

/* Microseconds since the last reading in which some task was held up. The kernel's own averages
 * trail by ten seconds or more, so a short spike would seem to last. */
static int read_stall(struct proc_reader *reader, uint64_t *stalled) {
    CLEANUP(freep)
    char *path = xasprintf("/proc/pressure/%s", text_after(reading_name(reader->reading), "psi."));
    CLEANUP(freep) char *text = NULL;
    int r = file_read_at(AT_FDCWD, path, PRESSURE_BYTES, &text, NULL);
    if (r < 0)
        return r;
    const char *total = strstr(text, "total=");
    if (!total)
        return -EPROTO;
    uint64_t stall = strtoull(total + strlen("total="), NULL, 10);
    *stalled = stall - reader->last_stall;
    reader->last_stall = stall;
    return 0;
}

static int read_rate(struct proc_reader *reader, const pid_list *pids, double *percent) {
    uint64_t now = clock_now(CLOCK_BOOTTIME);
    uint64_t time = 0;
    int r = 0;
    if (reader->reading == READING_CPU)
        time = read_cpu(reader, pids);
    else
        r = read_stall(reader, &time);
    if (r < 0)
        return r;

    uint64_t last = reader->last_time;
    reader->last_time = now;
    if (last == 0 || last == now)
        return -EAGAIN;
    *percent = round(1000 * (double)time / (double)(now - last)) / 10;
    return 0;
}

static uint64_t count_threads_in_state(pid_t pid, char state) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    CLEANUP(closedirp) DIR *tasks = opendir(path);
    uint64_t count = 0;
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
        snprintf(path, sizeof(path), "%.16s/stat", entry->d_name);
        struct procfs_stat stat;
        count += entry->d_name[0] != '.' && procfs_read_stat(dirfd(tasks), path, &stat) == 0 &&
                 stat.state == state;
    }
    return count;
}

static uint64_t read_level(enum reading_kind reading, pid_t pid) {
    if (reading == READING_RUNNING || reading == READING_UNINTERRUPTIBLE)
        return count_threads_in_state(pid, reading == READING_RUNNING ? 'R' : 'D');
    struct process_usage usage = {0};
    (void)process_usage_read(pid, &usage);
    return reading == READING_RSS ? usage.rss_bytes : usage.threads;
}

int proc_reader_read(struct proc_reader *reader, const pid_list *pids, double *value) {
    if (reader->reading == READING_CPU || reader->reading >= READING_PSI_CPU)
        return read_rate(reader, pids, value);
    uint64_t sum = 0;
    VECTOR_FOREACH (pid, pids)
        sum += read_level(reader->reading, *pid);
    *value = (double)sum;
    return 0;
}

void proc_reader_clear(struct proc_reader *reader) {
    table_clear(&reader->last_processes, free);
}
