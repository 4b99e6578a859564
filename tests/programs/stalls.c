/* Usage: stalls disk FILE | pool FILE | starve
 *
 * disk    Serves FILE through FUSE, in a mount namespace of its own. Each fsync takes 3 s.
 * pool    Workers share a mutex with a flusher, which for each line of input holds it across an
 *         fsync of FILE.
 * starve  A thread works and sleeps by turns. For each line of input, a more urgent one
 *         takes its CPU for 3 s.
 *
 * Each prints "began" and the time when its trouble does. */
#include "fuse_file.h"

#include <semaphore.h>
#include <string.h>

enum {
    TROUBLE_SECONDS = 3,
    WORKERS = 6,
};

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static sem_t orders;

static void say_began(void) {
    printf("began %.3f\n", seconds_of(CLOCK_REALTIME));
    fflush(stdout);
}

static void serve_disk(const char *path) {
    int fuse = mount_fuse(path);
    say("ready");
    for (const struct fuse_in_header *request; (request = next_request(fuse));) {
        if (request->opcode != FUSE_FSYNC) {
            answer(fuse, request, 0, 0);
            continue;
        }
        sleep(TROUBLE_SECONDS);
        reply(fuse, request, 0, NULL, 0);
    }
}

FRAME static void take_order(void) {
    sem_wait(&orders);
}

FRAME static void book_order(void) {
    BURN(200000);
    pthread_mutex_lock(&ledger);
    BURN(10000);
    pthread_mutex_unlock(&ledger);
}

FRAME static void *work(void *unused) {
    name_thread("worker");
    pin_stack(0);
    for (;;) {
        take_order();
        book_order();
    }
    return unused;
}

FRAME static void *hand_out_orders(void *unused) {
    name_thread("dispatcher");
    for (;;) {
        usleep(10000);
        sem_post(&orders);
    }
    return unused;
}

FRAME static void sync_ledger(int fd) {
    MUST(fsync(fd) == 0);
}

FRAME static void flush_ledger(int fd) {
    pthread_mutex_lock(&ledger);
    say_began();
    sync_ledger(fd);
    pthread_mutex_unlock(&ledger);
    say("synced");
}

FRAME static void *flush(void *path) {
    name_thread("flusher");
    pin_stack(0);
    int fd = open(path, O_RDONLY);
    MUST(fd >= 0);
    say("ready");
    for (;;) {
        await_line();
        flush_ledger(fd);
    }
}

static void run_pool(char *path) {
    sem_init(&orders, 0, 0);
    for (int i = 0; i < WORKERS; i++)
        start_thread(work, NULL);
    start_thread(hand_out_orders, NULL);
    pthread_join(start_thread(flush, path), NULL);
}

FRAME static void *mix_audio(void *unused) {
    name_thread("mixer");
    /* Unlike a nice value, this outlasts a change to the whole process's. */
    MUST(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
    for (;;) {
        BURN(200000);
        usleep(2000);
    }
    return unused;
}

FRAME static void rebuild_index(void) {
    say_began();
    for (double end = seconds_of(CLOCK_MONOTONIC) + TROUBLE_SECONDS;
         seconds_of(CLOCK_MONOTONIC) < end;)
        BURN(1000000);
}

FRAME static void *index_on_demand(void *unused) {
    name_thread("indexer");
    say("ready");
    for (;;) {
        await_line();
        rebuild_index();
    }
    return unused;
}

static void run_starving(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    MUST(sched_setaffinity(0, sizeof one, &one) == 0);
    start_thread(mix_audio, NULL);
    pthread_join(start_thread(index_on_demand, NULL), NULL);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "disk") == 0)
        serve_disk(argv[2]);
    else if (argc == 3 && strcmp(argv[1], "pool") == 0)
        run_pool(argv[2]);
    else if (argc == 2 && strcmp(argv[1], "starve") == 0)
        run_starving();
    return 2;
}
