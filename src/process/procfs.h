/* Reading /proc. What touches a process's memory map, such as maps and cmdline, waits for its
 * mmap_lock: never do any of this on the event loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

#define PROCESS_NAME_SIZE 16

/* Each returns a descriptor or a negative errno. One of a process's directory keeps meaning that
 * process even if its PID is reused. */
int procfs_open(pid_t pid);
/* Once the main thread has exited, its directory shows no executable, root or mappings. */
int procfs_open_live_thread(pid_t pid);
/* Opens an O_PATH descriptor for reading. */
int procfs_reopen(int place);
/* Opens what a link such as "exe" leads to, if that is a regular file. */
int procfs_open_regular(int process_fd, const char *link);
/* Opens a regular file that belongs to `owner` or to root. Links cannot lead out of `root_fd`. */
int procfs_open_in_root(int root_fd, const char *path, uid_t owner, struct stat *status);

/* These two return NULL on failure. A link loses its " (deleted)". */
FILE *procfs_open_stream(int process_fd, const char *name);
char *procfs_read_link(int process_fd, const char *name);

/* From the stat file of a process or a thread. Times are in microseconds, and whole clock ticks. */
struct procfs_stat {
    char name[PROCESS_NAME_SIZE];
    char state;
    bool is_kernel_thread;
    pid_t parent;
    uint64_t started; /* on CLOCK_BOOTTIME */
    uint64_t cpu_time;
    uint64_t children_cpu_time; /* of those that it has reaped */
};

int procfs_read_stat(int dir_fd, const char *path, struct procfs_stat *stat);
uint64_t procfs_clock_tick(void);

/* Returns the text after "key:" in a status file, or NULL. */
const char *procfs_status_field(const char *status, const char *key);
/* The `column`th number there, from 0, or the last if there are fewer; 0 if there is none. */
uint64_t procfs_status_number(const char *status, const char *key, unsigned column);

struct procfs_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    bool executable;
    bool shared;
    const char *path; /* the rest of the line */
};

bool procfs_parse_mapping(const char *line, struct procfs_mapping *mapping);
