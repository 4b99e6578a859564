#include "sampler/ticker.h"

#include <bpf/libbpf.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "sampler/host.h"
#include "util/clock.h"
#include "util/failpoint.h"

static void stop(struct ticker *ticker) {
    VECTOR_FOREACH (fd, &ticker->fds)
        close(*fd);
    VECTOR_CLEAR(&ticker->fds);
    ticker->frequency = 0;
}

static int open_timer(int cpu, int program_fd, unsigned frequency) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = NSEC_PER_SEC / frequency,
        .disabled = 1,
        .exclude_idle = 1,
    };
    int r = failpoint("perf-open");
    if (r < 0)
        return r;
    CLEANUP(closep)
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0 ||
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
        return negative_errno();
    return take_fd(&fd);
}

static int explain(int code, int cpu, struct error *error) {
    long paranoid = host_read_number("/proc/sys/kernel/perf_event_paranoid", 0);
    if (code == -EACCES && paranoid > 2)
        return error_set(error, code,
                         "kernel.perf_event_paranoid is %ld, so sampling needs CAP_SYS_ADMIN: "
                         "grant it, or set that sysctl to 2",
                         paranoid);
    return error_set(error, code, "cannot open a sampling timer on CPU %d: %s", cpu,
                     strerror(-code));
}

int ticker_set(struct ticker *ticker, int program_fd, unsigned frequency, struct error *error) {
    stop(ticker);
    for (int cpu = 0; frequency > 0 && cpu < libbpf_num_possible_cpus(); cpu++) {
        int fd = open_timer(cpu, program_fd, frequency);
        if (fd == -ENODEV) /* offline */
            continue;
        if (fd < 0) {
            stop(ticker);
            return explain(fd, cpu, error);
        }
        VECTOR_PUSH(&ticker->fds, fd);
    }
    ticker->frequency = frequency;
    return 0;
}

unsigned ticker_frequency_limit(void) {
    long limit = host_read_number("/proc/sys/kernel/perf_event_max_sample_rate", INT_MAX);
    /* The limit is applied per scheduler tick, so a timer close to it is throttled now and then. */
    return limit < 2 ? 1 : (unsigned)(limit * 3 / 4);
}
