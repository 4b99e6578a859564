#include "kernel/ticker.h"

#include <bpf/libbpf.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "kernel/host.h"
#include "util/clock.h"
#include "util/failpoint.h"

/* A loop that takes microseconds falls into step with a fast timer, and then some of its parts get
 * far more than their share. So from this frequency on, several timers make up the rate. Their
 * rates have no simple ratios, so the gaps between ticks take every length. */
#define UNEVEN_FROM_HZ 200
static const double shares[] = {0.2236068, 0.2449490, 0.2598076, 0.2716366};

void ticker_stop(struct ticker *ticker) {
    VECTOR_FOREACH (fd, &ticker->fds)
        close(*fd);
    VECTOR_CLEAR(&ticker->fds);
    ticker->frequency = ticker->cpus = 0;
}

static int open_timer(int cpu, int program_fd, double frequency) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)(NSEC_PER_SEC / frequency),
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

static int start_on_cpu(struct ticker *ticker, int cpu, int program_fd, unsigned frequency) {
    size_t count = frequency < UNEVEN_FROM_HZ ? 1 : COUNT_OF(shares);
    for (size_t i = 0; i < count; i++) {
        int fd = open_timer(cpu, program_fd, frequency * (count == 1 ? 1 : shares[i]));
        if (fd < 0)
            return fd;
        VECTOR_PUSH(&ticker->fds, fd);
    }
    ticker->cpus++;
    return 0;
}

int ticker_set(struct ticker *ticker, struct programs *programs, unsigned frequency,
               struct error *error) {
    ticker_stop(ticker);
    if (frequency == 0)
        return 0;
    int program_fd = programs_unwinder_fd(programs, UNWINDER_TICK, error);
    if (program_fd < 0)
        return program_fd;

    __atomic_store_n(&programs->control->tick_length, NSEC_PER_SEC / frequency, __ATOMIC_SEQ_CST);
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        int r = start_on_cpu(ticker, cpu, program_fd, frequency);
        if (r < 0 && r != -ENODEV /* offline */) {
            ticker_stop(ticker);
            return explain(r, cpu, error);
        }
    }
    ticker->frequency = frequency;
    return 0;
}

unsigned ticker_frequency_limit(void) {
    long limit = host_read_number("/proc/sys/kernel/perf_event_max_sample_rate", INT_MAX);
    /* The limit is applied per scheduler tick, so a timer close to it is throttled now and then. */
    return limit < 2 ? 1 : (unsigned)(limit * 3 / 4);
}
