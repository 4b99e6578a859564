#include "worker/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "util/file.h"

enum {
    NOBODY = 65534,
    MAX_DESCRIPTORS = 64,
};

/* When memory is short, the kernel should take a worker before the daemon or its targets. */
static void volunteer_for_oom_kill(void) {
    CLEANUP(closep) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        file_write_all(fd, "1000", strlen("1000"));
}

static int lower_limit(int resource, rlim_t value) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_max < value)
        value = limit.rlim_max;
    return setrlimit(resource, &(struct rlimit){value, value});
}

static int limit_resources(uint64_t memory) {
#ifndef __SANITIZE_ADDRESS__ /* its shadow memory is terabytes */
    if (lower_limit(RLIMIT_DATA, memory) < 0)
        return negative_errno();
#endif
    if (lower_limit(RLIMIT_CPU, SANDBOX_MAX_CPU_SECONDS) < 0 ||
        lower_limit(RLIMIT_FSIZE, memory / 2) < 0 ||
        lower_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS) < 0 || lower_limit(RLIMIT_CORE, 0) < 0)
        return negative_errno();
    return 0;
}

/* The daemon has the same capabilities, and without this one could not end another user's worker.
 */
static bool may_signal_others(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, held) == 0 && held[0].effective & CAP_TO_MASK(CAP_KILL);
}

static int drop_privileges(void) {
    /* Root may lack the right to change user, or be in a user namespace that has no other. */
    if (geteuid() == 0 && may_signal_others() && setgroups(0, NULL) == 0 &&
        setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) < 0 &&
        errno != EPERM && errno != EINVAL)
        return negative_errno();

    /* Emptying the permitted set empties the ambient one. A change of user resets the last two. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return negative_errno();
    return 0;
}

static int add_rules(scmp_filter_ctx filter) {
    static const int always[] = {
        SCMP_SYS(read),
        SCMP_SYS(pread64),
        SCMP_SYS(write),
        SCMP_SYS(lseek),
        SCMP_SYS(close),
        SCMP_SYS(fstat),
        SCMP_SYS(sendmsg),
        SCMP_SYS(recvmsg),
        SCMP_SYS(brk),
        SCMP_SYS(munmap),
        SCMP_SYS(mremap),
        SCMP_SYS(getrandom),
        SCMP_SYS(sysinfo),
        SCMP_SYS(clock_gettime),
        SCMP_SYS(getpid),
        SCMP_SYS(gettid),
        SCMP_SYS(rt_sigaction),
        SCMP_SYS(rt_sigreturn),
        SCMP_SYS(rt_sigprocmask),
        SCMP_SYS(sigaltstack),
        SCMP_SYS(exit_group),
        SCMP_SYS(restart_syscall),
#ifdef ENABLE_FAILPOINTS
        SCMP_SYS(clock_nanosleep),
#endif
#ifdef __SANITIZE_ADDRESS__
        SCMP_SYS(madvise),
        SCMP_SYS(futex),
#endif
    };
    const struct {
        int call;
        struct scmp_arg_cmp conditions[2];
    } guarded[] = {
        /* Shared memory and stacks would escape the limit on memory. */
        {SCMP_SYS(mmap),
         {SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0),
          SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN | MAP_HUGETLB, 0)}},
        {SCMP_SYS(mprotect), {SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)}},
        {SCMP_SYS(madvise), {SCMP_A2(SCMP_CMP_EQ, MADV_DONTNEED)}},    /* malloc_trim */
        {SCMP_SYS(newfstatat), {SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH)}}, /* glibc's fstat */
        {SCMP_SYS(fcntl), {SCMP_A1(SCMP_CMP_EQ, F_GETFD)}},
        {SCMP_SYS(tgkill), {SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid())}}, /* abort */
    };

    int r = 0;
    for (size_t i = 0; r == 0 && i < COUNT_OF(always); i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, always[i], 0);
    for (size_t i = 0; r == 0 && i < COUNT_OF(guarded); i++)
        r = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, guarded[i].call,
                                   guarded[i].conditions[1].op ? 2 : 1, guarded[i].conditions);
    return r;
}

/* Refused calls fail and do not kill: libdw tries to open files by itself, and does without. */
static int filter_system_calls(void) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return -ENOSYS;
    int r = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    if (r == 0)
        r = add_rules(filter);
    if (r == 0)
        r = seccomp_load(filter);
    seccomp_release(filter);
    return r;
}

int sandbox_enter(uint64_t memory, struct error *error) {
    volunteer_for_oom_kill();
    int r = limit_resources(memory);
    if (r < 0)
        return error_set(error, r, "the worker cannot set its limits: %s", strerror(-r));
    r = drop_privileges();
    if (r < 0)
        return error_set(error, r, "the worker cannot drop its privileges: %s", strerror(-r));
    r = filter_system_calls();
    if (r < 0)
        return error_set(error, r, "the worker cannot load its seccomp filter: %s", strerror(-r));
    return 0;
}
