#include "trigger/counters.h"

#include <fcntl.h>

#include "process/procfs.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"
#include "util/time_format.h"

enum {
    FILE_LIMIT = 1 << 20
};

/* Only counters belong here: environ, cmdline and the like can hold secrets. */
static const char *const host_files[] = {"loadavg",         "pressure/cpu", "pressure/io",
                                         "pressure/memory", "stat",         "meminfo",
                                         "vmstat",          "diskstats"};
static const char *const process_files[] = {"status", "io", "limits"};

static void copy_file(FILE *stream, const char *folder, int folder_fd, const char *name) {
    CLEANUP(freep) char *text = NULL;
    int r = folder_fd < 0 ? folder_fd : file_read_at(folder_fd, name, FILE_LIMIT, &text, NULL);
    fprintf(stream, "\n==> %s/%s <==\n", folder, name);
    if (r < 0) {
        fprintf(stream, "unavailable: %s\n", strerror(-r));
        return;
    }
    /* A process chooses its own name, and this file will be shown in a terminal. */
    for (char *rest = text; *rest;) {
        size_t length = strcspn(rest, "\t\n");
        text_make_bytes_printable(rest, length);
        rest += length + (rest[length] != '\0');
    }
    fputs(text, stream);
}

static long count_open_files(int process_fd) {
    CLEANUP(closep) int fd = openat(process_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    if (status.st_size > 0) /* from Linux 6.2 */
        return status.st_size;

    CLEANUP(closedirp) DIR *entries = fdopendir(fd);
    if (!entries)
        return negative_errno();
    take_fd(&fd);
    long count = 0;
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += entry->d_name[0] != '.';
    return count;
}

static void copy_process(FILE *stream, pid_t pid) {
    CLEANUP(freep) char *folder = xasprintf("/proc/%d", pid);
    CLEANUP(closep) int fd = procfs_open_live_thread(pid);
    for (size_t i = 0; i < COUNT_OF(process_files); i++)
        copy_file(stream, folder, fd, process_files[i]);

    long count = fd < 0 ? fd : count_open_files(fd);
    fprintf(stream, "\n==> %s/fd <==\n", folder);
    if (count < 0)
        fprintf(stream, "unavailable: %s\n", strerror((int)-count));
    else
        fprintf(stream, "open files: %ld\n", count);
}

char *counters_read(const pid_list *pids) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    fprintf(stream, "%s\n", time_format(clock_now(CLOCK_REALTIME), true, "%FT%TZ").text);
    CLEANUP(closep) int proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(host_files); i++)
        copy_file(stream, "/proc", proc_fd, host_files[i]);

    for (size_t i = 0; i < pids->count && i < COUNTERS_MAX_PROCESSES; i++)
        copy_process(stream, pids->items[i]);
    if (pids->count > COUNTERS_MAX_PROCESSES)
        fprintf(stream, "\n%zu more processes are left out\n",
                pids->count - COUNTERS_MAX_PROCESSES);
    fclose(stream);
    return text;
}
