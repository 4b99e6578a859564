/* Process descriptors, as system calls: glibc has names for them only from 2.36 on. */
#pragma once

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAIT_FOR_PIDFD ((idtype_t)3) /* waitid's P_PIDFD */

/* Both return -1 and set errno on failure. */
static inline int pidfd_of(pid_t pid) {
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static inline int pidfd_kill(int pidfd, int signal) {
    return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}
