/* waits THREAD...: starts the named threads of the table below, each with its own way to wait. */
#include "workload.h"

#include <sched.h>
#include <signal.h>
#include <string.h>

static cpu_set_t allowed_cpus;

/* Moves to the allowed CPU with this index, counting round and round. */
static void move_to_cpu(int index) {
    index %= CPU_COUNT(&allowed_cpus);
    int cpu = 0;
    while (!CPU_ISSET(cpu, &allowed_cpus) || index-- > 0)
        cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    MUST(sched_setaffinity(0, sizeof one, &one) == 0);
}

FRAME static void spin(unsigned rounds) {
    BURN(rounds);
}

FRAME static void share_cpu(unsigned rounds) {
    move_to_cpu(0);
    for (;;)
        spin(rounds);
}

FRAME static void nap(unsigned microseconds) {
    usleep(microseconds);
}

/* Busy enough to be sampled, for a test that keeps it around for long. */
FRAME static void dabble(unsigned rounds) {
    spin(rounds);
    nap(random() % 34000); /* uneven, so as not to fall into step with the sampler */
}

FRAME static void short_wait(unsigned microseconds) {
    usleep(microseconds);
}

FRAME static void long_wait(unsigned microseconds) {
    usleep(microseconds);
}

FRAME static void alternate(unsigned microseconds) {
    short_wait(microseconds);
    long_wait(3 * microseconds);
}

/* With the usual slack, a sample's interrupt can end the nap. At 5 kHz each one then does. */
FRAME static void follow_timer(unsigned rounds) {
    MUST(prctl(PR_SET_TIMERSLACK, 50000) == 0);
    nap(110);
    spin(rounds);
}

FRAME static void hop(unsigned microseconds) {
    static int hops;
    move_to_cpu(hops++ % CPU_SETSIZE);
    usleep(microseconds);
}

static int linger(void *unused) {
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pause();
}

/* The parent of a vfork child is in D state for as long as the child lives. */
FRAME static void wait_for_vfork(unsigned stack_size) {
    char *stack = malloc(stack_size);
    MUST(stack && clone(linger, stack + stack_size, CLONE_VFORK, NULL) > 0);
    free(stack);
}

static struct habit {
    const char *name;
    void (*step)(unsigned);
    unsigned argument;
} habits[] = {
    {"spinner", spin, 1000000},         {"sharer-a", share_cpu, 1000000},
    {"sharer-b", share_cpu, 1000000},   {"nap-200us", nap, 200},
    {"nap-50ms", nap, 50000},           {"nap-2500ms", nap, 2500000},
    {"asleep", nap, 4000000000},        {"alternate-1ms", alternate, 1000},
    {"alternate-4ms", alternate, 4000}, {"hopper", hop, 1000},
    {"blocked", wait_for_vfork, 65536}, {"follower", follow_timer, 40000},
    {"dabbler", dabble, 2000000},
};

static pthread_barrier_t named;

FRAME static void *live(void *data) {
    const struct habit *habit = data;
    name_thread(habit->name);
    pin_stack(0);
    MUST(prctl(PR_SET_TIMERSLACK, 1) == 0);
    pthread_barrier_wait(&named);
    for (;;)
        habit->step(habit->argument);
    return NULL;
}

static struct habit *find_habit(const char *name) {
    for (size_t i = 0; i < sizeof habits / sizeof *habits; i++)
        if (strcmp(habits[i].name, name) == 0)
            return &habits[i];
    fprintf(stderr, "no such thread: %s\n", name);
    exit(2);
}

int main(int argc, char **argv) {
    MUST(sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) == 0);
    pin_stack(0);
    pthread_barrier_init(&named, NULL, argc);
    for (int i = 1; i < argc; i++)
        start_thread(live, find_habit(argv[i]));
    pthread_barrier_wait(&named);
    say("ready");
    for (;;)
        pause();
}
