/* wakers threads: pairs of threads, each with its own way for one to wake the other.
 * wakers read FIFO, wakers write FIFO: the two ends of such a pair, as processes. */
#include "workload.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum {
    PAUSE = 15000,
    CROWD = 12,
};

static sem_t bells[2];
static int sockets[2];
static int crowd_fd;

static void stay_on_first_cpu(void) {
    cpu_set_t cpus;
    MUST(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    int cpu = 0;
    while (!CPU_ISSET(cpu, &cpus))
        cpu++;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    MUST(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

FRAME static void ring_left(void) {
    sem_post(&bells[0]);
}

FRAME static void descend(int depth) {
    if (depth > 1)
        descend(depth - 1);
    else
        sem_post(&bells[1]);
}

FRAME static void ring(void) {
    usleep(PAUSE);
    ring_left();
    descend(300);
}

FRAME static void hear_left(void) {
    sem_wait(&bells[0]);
}

FRAME static void hear_deep(void) {
    sem_wait(&bells[1]);
}

FRAME static void send_byte(void) {
    usleep(PAUSE);
    MUST(write(sockets[0], "x", 1) == 1);
}

FRAME static void receive_byte(void) {
    char byte;
    MUST(read(sockets[1], &byte, 1) == 1);
}

/* One write wakes them all, with interrupts off throughout. */
FRAME static void call_crowd(void) {
    usleep(4 * PAUSE);
    MUST(eventfd_write(crowd_fd, 1) == 0);
}

FRAME static void stand_in_crowd(void) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, crowd_fd, &event) == 0);
    for (;;)
        epoll_wait(poller, &event, 1, -1);
}

/* The next two wait for interrupts on the CPU that this keeps busy. */
FRAME static void be_interrupted(void) {
    stay_on_first_cpu();
    MUST(nice(19) >= 0);
    for (;;)
        BURN(1000000);
}

FRAME static void wait_for_timer(void) {
    stay_on_first_cpu();
    usleep(PAUSE);
}

FRAME static void wait_for_disk(void) {
    stay_on_first_cpu();
    int fd = open("wakers.data", O_WRONLY | O_CREAT, 0600);
    MUST(fd >= 0 && write(fd, "x", 1) == 1 && fsync(fd) == 0 && close(fd) == 0);
    usleep(PAUSE);
}

static const struct role {
    const char *name;
    void (*step)(void);
    int count;
} roles[] = {
    {"ringer", ring, 1},
    {"left", hear_left, 1},
    {"deep", hear_deep, 1},
    {"sender", send_byte, 1},
    {"receiver", receive_byte, 1},
    {"caller", call_crowd, 1},
    {"crowd", stand_in_crowd, CROWD},
    {"bystander", be_interrupted, 1},
    {"timed", wait_for_timer, 1},
    {"syncer", wait_for_disk, 1},
};

FRAME static void *play(void *data) {
    const struct role *role = data;
    name_thread(role->name);
    pin_stack(8 << 10);
    for (;;)
        role->step();
    return NULL;
}

static void connect_sockets(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    MUST(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0);
    MUST(getsockname(listener, (void *)&address, &size) == 0);
    sockets[0] = socket(AF_INET, SOCK_STREAM, 0);
    MUST(connect(sockets[0], (void *)&address, size) == 0);
    MUST((sockets[1] = accept(listener, NULL, NULL)) >= 0);
}

static void start_threads(void) {
    sem_init(&bells[0], 0, 0);
    sem_init(&bells[1], 0, 0);
    crowd_fd = eventfd(0, 0);
    connect_sockets();
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        for (int copy = 0; copy < roles[i].count; copy++)
            start_thread(play, (void *)&roles[i]);
}

int main(int argc, char **argv) {
    if (argc == 2) {
        start_threads();
    } else {
        sockets[0] = sockets[1] = open(argv[2], O_RDWR);
        name_thread(argv[1]);
        pin_stack(0);
    }
    say("ready");
    for (;;) {
        if (argc == 2)
            pause();
        else if (strcmp(argv[1], "read") == 0)
            receive_byte();
        else
            send_byte();
    }
}
