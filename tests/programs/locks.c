/* locks SCENE...: sets up each scene in the table below. In scene X a thread or a process named
 * "hold-X" has a lock for which "wait-X" waits. Files are made in the current directory. */
#include "workload.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    FUTEX_WAIT_PRIVATE = 128,
    MAX_RING = 5,
    BUSY_THREADS = 4,
};

enum flag {
    ROBUST = 1 << 0,
    INHERITS = 1 << 1,
    SHARED = 1 << 2,
    APART = 1 << 3, /* each part is a process */
};

struct lock {
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
    pthread_cond_t condition;
    sem_t taken;
    char file[32];
    struct lock *next; /* in a ring */
};

typedef void (*lock_fn)(struct lock *lock);

struct scene {
    const char *name;
    void (*set_up)(const struct scene *scene);
    lock_fn hold;
    lock_fn wait;
    int type; /* of the mutex */
    unsigned flags;
    int count;
};

struct part {
    const struct scene *scene;
    struct lock *lock;
    void (*play)(const struct part *part);
    char name[32];
};

FRAME static void rest(void) {
    for (;;)
        pause();
}

static struct timespec tomorrow(void) {
    return (struct timespec){.tv_sec = time(NULL) + 86400};
}

/* Ways to take a lock */

static void take_mutex(struct lock *lock) {
    pthread_mutex_lock(&lock->mutex);
}

static void take_twice(struct lock *lock) {
    take_mutex(lock);
    take_mutex(lock);
}

static void take_timed(struct lock *lock) {
    struct timespec limit = tomorrow();
    pthread_mutex_timedlock(&lock->mutex, &limit);
}

static void take_and_exit(struct lock *lock) {
    take_mutex(lock);
    sem_post(&lock->taken);
    pthread_exit(NULL);
}

/* Takes the mutex once a waiter has given it up for a condition, and signals that. */
static void *interrupt_condition(void *data) {
    struct lock *lock = data;
    name_thread("hold-signalled");
    take_mutex(lock);
    pthread_cond_signal(&lock->condition);
    rest();
    return NULL;
}

static void take_after_condition(struct lock *lock) {
    take_mutex(lock);
    start_thread(interrupt_condition, lock);
    pthread_cond_wait(&lock->condition, &lock->mutex);
}

static void take_in_container(struct lock *lock) {
    MUST(unshare(CLONE_NEWPID) == 0);
    if (fork() != 0)
        _exit(0);
    take_mutex(lock);
}

static void take_to_write(struct lock *lock) {
    pthread_rwlock_wrlock(&lock->rwlock);
}

static void take_to_read(struct lock *lock) {
    pthread_rwlock_rdlock(&lock->rwlock);
}

static int open_file(const struct lock *lock) {
    int fd = open(lock->file, O_RDWR | O_CREAT, 0600);
    MUST(fd >= 0);
    return fd;
}

static void take_flock(struct lock *lock) {
    MUST(flock(open_file(lock), LOCK_EX) == 0);
}

/* As `flock 9` does in a script. */
static void take_by_child(struct lock *lock) {
    int fd = open_file(lock);
    if (fork() == 0)
        _exit(flock(fd, LOCK_EX));
    wait(NULL);
}

/* The heir could release it at any time. */
static void take_with_heir(struct lock *lock) {
    take_flock(lock);
    if (fork() == 0) {
        name_thread("heir");
        rest();
    }
}

static void *rest_as_thread(void *unused) {
    rest();
    return unused;
}

static void take_with_company(struct lock *lock) {
    start_thread(rest_as_thread, NULL);
    take_flock(lock);
}

static void take_range(struct lock *lock, int command, off_t start, off_t length) {
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    MUST(fcntl(open_file(lock), command, &range) == 0);
}

static void take_posix(struct lock *lock) {
    take_range(lock, F_SETLKW, 0, 0);
}

static void take_ofd(struct lock *lock) {
    take_range(lock, F_OFD_SETLKW, 0, 0);
}

static void take_low_bytes(struct lock *lock) {
    strcpy(lock->file, "ranges");
    take_range(lock, F_SETLKW, 0, 10);
}

static void take_high_bytes(struct lock *lock) {
    strcpy(lock->file, "ranges");
    take_range(lock, F_SETLKW, 20, -10);
}

/* Waits that are for no lock */

static void take_nothing(struct lock *lock) {
    (void)lock;
}

static void await_condition(struct lock *lock) {
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    take_mutex(lock);
    pthread_cond_wait(&condition, &lock->mutex);
}

/* On the stack, with an inheriting mutex at hand, it is much like a lock that was refused. */
static void await_semaphore(struct lock *lock) {
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    sem_wait(&semaphore);
    take_mutex(lock);
}

static void await_barrier(struct lock *lock) {
    (void)lock;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_barrier_wait(&barrier);
}

static void await_thread(struct lock *lock) {
    (void)lock;
    pthread_join(start_thread(rest_as_thread, NULL), NULL);
}

/* A home-made futex, whose neighbours happen to read as a mutex that the main thread holds. */
static void await_lookalike(struct lock *lock) {
    (void)lock;
    _Alignas(8) int words[16] = {2, 0, getpid(), 1};
    syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 2, NULL);
}

/* Parts */

static struct lock *new_lock(const struct scene *scene, int number) {
    int sharing = scene->flags & SHARED ? PTHREAD_PROCESS_SHARED : PTHREAD_PROCESS_PRIVATE;
    struct lock *lock =
        mmap(NULL, sizeof(*lock), PROT_READ | PROT_WRITE,
             MAP_ANONYMOUS | (scene->flags & APART ? MAP_SHARED : MAP_PRIVATE), -1, 0);
    MUST(lock != MAP_FAILED && sem_init(&lock->taken, true, 0) == 0);
    snprintf(lock->file, sizeof(lock->file), "%s.%d", scene->name, number);

    pthread_mutexattr_t mutex;
    pthread_mutexattr_init(&mutex);
    pthread_mutexattr_settype(&mutex, scene->type);
    pthread_mutexattr_setpshared(&mutex, sharing);
    if (scene->flags & ROBUST)
        pthread_mutexattr_setrobust(&mutex, PTHREAD_MUTEX_ROBUST);
    if (scene->flags & INHERITS)
        pthread_mutexattr_setprotocol(&mutex, PTHREAD_PRIO_INHERIT);
    MUST(pthread_mutex_init(&lock->mutex, &mutex) == 0);

    pthread_rwlockattr_t rwlock;
    pthread_rwlockattr_init(&rwlock);
    pthread_rwlockattr_setpshared(&rwlock, sharing);
    MUST(pthread_rwlock_init(&lock->rwlock, &rwlock) == 0);
    return lock;
}

static void *play(void *data) {
    const struct part *part = data;
    name_thread(part->name);
    part->play(part);
    rest();
    return NULL;
}

static void start(const struct scene *scene, struct lock *lock, const char *role,
                  void (*function)(const struct part *part), bool apart) {
    struct part *part = malloc(sizeof(*part));
    MUST(part);
    *part = (struct part){.scene = scene, .lock = lock, .play = function};
    snprintf(part->name, sizeof(part->name), "%s-%s", role, scene->name);
    if (!apart)
        start_thread(play, part);
    else if (fork() == 0)
        play(part);
    else
        free(part);
}

FRAME static void hold(const struct part *part) {
    part->scene->hold(part->lock);
    sem_post(&part->lock->taken);
    rest();
}

FRAME static void queue(const struct part *part) {
    part->scene->wait(part->lock);
}

static void set_up_pair(const struct scene *scene) {
    struct lock *lock = new_lock(scene, 0);
    start(scene, lock, "hold", hold, scene->flags & APART);
    sem_wait(&lock->taken);
    for (int i = 0; i < (scene->count ?: 1); i++)
        start(scene, lock, "wait", queue, false);
}

static void set_up_waiter(const struct scene *scene) {
    start(scene, new_lock(scene, 0), "wait", queue, false);
}

FRAME static void reach_for_next(const struct part *part) {
    part->scene->hold(part->lock);
    sem_post(&part->lock->taken);
    sem_post(&part->lock->taken);
    sem_wait(&part->lock->next->taken);
    part->scene->wait(part->lock->next);
}

/* Each "ring-X" holds one lock and wants the next. Two bystanders want the first. */
static void set_up_ring(const struct scene *scene) {
    int count = scene->count;
    struct lock *locks[MAX_RING] = {new_lock(scene, 0)};
    for (int i = 1; i < count; i++)
        locks[i] = new_lock(scene, i);
    for (int i = 0; i < count; i++) {
        locks[i]->next = locks[(i + 1) % count];
        start(scene, locks[i], "ring", reach_for_next, scene->flags & APART);
    }
    sem_wait(&locks[0]->taken);
    for (int i = 0; i < 2; i++)
        start(scene, locks[0], "wait", queue, false);
}

FRAME static void contend(const struct part *part) {
    struct lock *lock = part->lock;
    int fd = open_file(lock);
    for (;;) {
        bool on_file = part->scene->hold == take_flock;
        if (on_file)
            flock(fd, LOCK_EX);
        else
            part->scene->hold(lock);
        usleep(200);
        if (on_file)
            flock(fd, LOCK_UN);
        else if (part->scene->hold == take_mutex)
            pthread_mutex_unlock(&lock->mutex);
        else
            pthread_rwlock_unlock(&lock->rwlock);
        usleep(50); /* so that another gets it */
    }
}

static void set_up_contest(const struct scene *scene) {
    struct lock *lock = new_lock(scene, 0);
    for (int i = 0; i < BUSY_THREADS; i++)
        start(scene, lock, "vie", contend, scene->flags & APART);
}

#define PAIR(title, holder, waiter, ...)                                                           \
    { .name = (title), .set_up = set_up_pair, .hold = (holder), .wait = (waiter), __VA_ARGS__ }
#define RING(title, size, holder, waiter, ...)                                                     \
    {                                                                                              \
        .name = (title), .set_up = set_up_ring, .count = (size), .hold = (holder),                 \
        .wait = (waiter), __VA_ARGS__                                                              \
    }
#define CONTEST(title, taker, ...)                                                                 \
    { .name = (title), .set_up = set_up_contest, .hold = (taker), __VA_ARGS__ }

static const struct scene scenes[] = {
    PAIR("plain", take_mutex, take_mutex),
    PAIR("crowd", take_mutex, take_mutex, .count = 9),
    PAIR("recursive", take_twice, take_mutex, .type = PTHREAD_MUTEX_RECURSIVE),
    PAIR("checked", take_mutex, take_mutex, .type = PTHREAD_MUTEX_ERRORCHECK),
#ifdef __GLIBC__
    PAIR("adaptive", take_mutex, take_mutex, .type = PTHREAD_MUTEX_ADAPTIVE_NP),
#endif
    PAIR("robust", take_mutex, take_mutex, .flags = ROBUST),
    PAIR("pi", take_mutex, take_mutex, .flags = INHERITS),
    PAIR("robust-pi", take_mutex, take_mutex, .flags = ROBUST | INHERITS),
    PAIR("timed", take_mutex, take_timed),
    {.name = "signalled", .set_up = set_up_waiter, .wait = take_after_condition},
    PAIR("exited", take_and_exit, take_mutex),
    PAIR("shared", take_mutex, take_mutex, .flags = SHARED | APART),
    PAIR("shared-pi", take_mutex, take_mutex, .flags = SHARED | APART | INHERITS),
    PAIR("contained", take_in_container, take_mutex, .flags = SHARED | APART | ROBUST),
    PAIR("reader", take_to_write, take_to_read),
    PAIR("writer", take_to_write, take_to_write),
    PAIR("shared-rw", take_to_write, take_to_write, .flags = SHARED | APART),
    PAIR("read-held", take_to_read, take_to_write),
    PAIR("flock", take_flock, take_flock, .flags = APART),
    PAIR("script", take_by_child, take_flock, .flags = APART),
    PAIR("threaded", take_with_company, take_flock, .flags = APART),
    PAIR("posix", take_posix, take_posix, .flags = APART),
    PAIR("ofd", take_ofd, take_ofd, .flags = APART),
    PAIR("low", take_low_bytes, take_low_bytes, .flags = APART),
    PAIR("high", take_high_bytes, take_high_bytes, .flags = APART),

    PAIR("condition", take_nothing, await_condition),
    PAIR("semaphore", take_mutex, await_semaphore, .flags = INHERITS),
    PAIR("barrier", take_nothing, await_barrier),
    PAIR("join", take_nothing, await_thread),
    PAIR("lookalike", take_nothing, await_lookalike),

    RING("one", 1, take_mutex, take_mutex),
    RING("two", 2, take_mutex, take_mutex),
    RING("five", 5, take_mutex, take_mutex),
    RING("rw", 2, take_to_write, take_to_read),
    RING("inherit", 3, take_mutex, take_mutex, .flags = INHERITS),
    RING("apart", 2, take_mutex, take_mutex, .flags = SHARED | APART),
    RING("flocks", 2, take_flock, take_flock, .flags = APART),
    RING("ofds", 2, take_ofd, take_ofd, .flags = APART),
    RING("patient", 2, take_mutex, take_timed),
    RING("heirs", 2, take_with_heir, take_flock, .flags = APART),

    CONTEST("busy", take_mutex),
    CONTEST("busy-pi", take_mutex, .flags = INHERITS),
    CONTEST("busy-rw", take_to_write),
    CONTEST("busy-shm", take_mutex, .flags = SHARED | APART | ROBUST),
    CONTEST("busy-flock", take_flock, .flags = APART),
};

static void set_up(const char *name) {
    for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++)
        if (strcmp(scenes[i].name, name) == 0) {
            scenes[i].set_up(&scenes[i]);
            return;
        }
    MUST(!"a known scene");
}

/* Each line of input is one more scene. */
int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        set_up(argv[i]);
    say("ready");
    for (char name[32]; scanf("%31s", name) == 1;)
        set_up(name);
    return 0;
}
