/* After a line of input, has the kernel start threads for it: a worker that reads, and one that
 * polls for requests. */
#include "workload.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static char buffer[1 << 20];

static void *map_ring(int ring, off_t part) {
    void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
    MUST(memory != MAP_FAILED);
    return memory;
}

int main(void) {
    struct io_uring_params trial = {0};
    if (syscall(SYS_io_uring_setup, 1, &trial) < 0)
        say("no io_uring");
    say("ready");
    await_line();

    struct io_uring_params ring = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1000};
    int fd = (int)syscall(SYS_io_uring_setup, 1, &ring);
    int source = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    MUST(fd >= 0 && source >= 0);
    char *queues = map_ring(fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = map_ring(fd, IORING_OFF_SQES);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                     .flags = IOSQE_ASYNC,
                                     .fd = source,
                                     .addr = (unsigned long)buffer,
                                     .len = sizeof(buffer)};
    for (;;) {
        __atomic_fetch_add((unsigned *)(queues + ring.sq_off.tail), 1, __ATOMIC_SEQ_CST);
        while (syscall(SYS_io_uring_enter, fd, 1, 1,
                       IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP, NULL, 0) < 0)
            continue;
        __atomic_fetch_add((unsigned *)(queues + ring.cq_off.head), 1, __ATOMIC_SEQ_CST);
    }
}
