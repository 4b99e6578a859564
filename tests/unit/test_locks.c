/* Reading locks from a thread's call and from /proc/locks, and proving deadlocks. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "locks/wait_graph.h"
#include "scratch.h"

enum {
    ADDRESS = 0x1000,
    WAIT = FUTEX_WAIT_PRIVATE,
    BITSET = FUTEX_WAIT_BITSET_PRIVATE,
    WAITER = 9,
    NO_LOCK = -1,
};

struct futex_case {
    const char *what;
    int owner;
    uint32_t operation;
    uint32_t expected;
    uint32_t words[13];
    size_t offset; /* of the futex in those */
    bool timed;
};

static int owner_in(const struct futex_case *futex) {
    struct sighting thread = {.call = {.inner_tid = WAITER,
                                       .number = SYS_futex,
                                       .address = ADDRESS + futex->offset,
                                       .arguments = {ADDRESS + futex->offset, futex->operation,
                                                     futex->expected, futex->timed}}};
    memcpy((char *)thread.call.memory + CALL_MEMORY_BEFORE - futex->offset / 8 * 8, futex->words,
           sizeof(futex->words));
    struct lock_wait wait;
    return lock_wait_read(lock_readers, &thread, true, &wait) ? (int)wait.inner_owner : NO_LOCK;
}

static void a_futex_has_an_owner_only_if_every_field_agrees(void **state UNUSED) {
    static const struct futex_case cases[] = {
        {"a mutex", 7, WAIT, 2, {2, 0, 7, 1}},
        {"between owners", 0, WAIT, 2, {0}},
        {"with a ceiling", 7, WAIT, 5 << 19 | 2, {5 << 19 | 2, 1, 7, 1, 64}},
        {"elided", 0, WAIT, 2, {2, 0, 0, 0, 256, 3 << 16}},
        {"robust, and recovered", 7, FUTEX_WAIT, FUTEX_WAITERS | 6, {7, 1, INT32_MAX, 1, 144}},
        {"robust, changing hands", 0, FUTEX_WAIT, FUTEX_WAITERS | 6, {7, 1, 6, 1, 144}},
        {"an arena with fast chunks", 0, WAIT, 2, {2, 0, 1, 0}},
        {"a stream's lock", NO_LOCK, WAIT, 2, {2, 1, 0x123456c0, 0x7f00}},
        {"with no timeout but by bitset", NO_LOCK, BITSET, 2, {2, 0, 7, 1}},
        {"shared only in the call", NO_LOCK, FUTEX_WAIT, 2, {2, 0, 7, 1}},
        {"misaligned", NO_LOCK, WAIT, 2, {0, 2, 0, 7, 1}, 4},
        {"a condition before zeros", NO_LOCK, BITSET, 2, {2}, 0, true},
        {"a condition before a mutex", NO_LOCK, BITSET, 2, {2, 0, 1, 1, 1, 1, 1}, 0, true},
        {"inheriting", 7, FUTEX_LOCK_PI2_PRIVATE, 0, {0, FUTEX_WAITERS | 7}, 4},
        {"just handed to the waiter", 0, FUTEX_LOCK_PI_PRIVATE, 0, {FUTEX_WAITERS | WAITER}},
        {"unreadable", 0, FUTEX_LOCK_PI_PRIVATE, 0, {UINT32_MAX}},
        {"a reader behind a writer", 7, BITSET, 3, {11, 0, 3, 1, 0, 0, 7}, 8},
        {"a writer behind a writer", 7, BITSET, 3, {3, 0, 1, 3, 0, 0, 7}, 12},
        {"a reader behind a waiting writer", 0, BITSET, 14, {14, 0, 2, 1, [12] = 2}},
        {"a rwlock with stray padding", NO_LOCK, BITSET, 3, {11, 0, 3, 1, 1, 0, 7}, 8},
    };
    for (const struct futex_case *each = cases; each < cases + COUNT_OF(cases); each++)
        if (owner_in(each) != each->owner)
            fail_msg("%s: the owner is %d", each->what, owner_in(each));
}

static void a_futex_whose_caller_cannot_be_read_has_no_owner(void **state UNUSED) {
    struct sighting thread = {
        .call = {.number = SYS_futex, .address = ADDRESS, .arguments = {ADDRESS, WAIT, 2}}};
    memcpy((char *)thread.call.memory + CALL_MEMORY_BEFORE, (uint32_t[]){2, 0, 7, 1},
           4 * sizeof(uint32_t));
    struct lock_wait wait;
    assert_true(lock_wait_read(lock_readers, &thread, true, &wait));
    assert_false(futex_is_unread(&thread));

    memset(thread.call.code, UINT8_MAX, sizeof(thread.call.code));
    assert_false(lock_wait_read(lock_readers, &thread, true, &wait));
    struct census threads = {0};
    census_put(&threads, &thread);
    CLEANUP(snapshot_unrefp)
    struct snapshot *found = wait_graph_find(&threads, &(struct census_source){0}, lock_readers);
    assert_true(found->locks_incomplete);
    census_clear(&threads);
}

static void file_locks_block_by_class_mode_and_range(void **state UNUSED) {
    file_lock_list locks = {0};
    file_locks_parse("1:  -> POSIX  ADVISORY  READ 5 fe:00:13 10 19\n"
                     "2: POSIX  ADVISORY  WRITE 6 fe:00:13 19 EOF\n"
                     "lock:\t3: OFDLCK ADVISORY  WRITE -1 fe:00:13 0 10\n"
                     "4: POSIX  ADVISORY  WRITE 6 fe:00:13 0 9\n"
                     "5: POSIX  ADVISORY  READ 6 fe:00:13 0 EOF\n"
                     "6: POSIX  ADVISORY  WRITE 5 fe:00:13 0 EOF\n"
                     "7: POSIX  ADVISORY  WRITE 6 fe:01:13 0 EOF\n"
                     "8: FLOCK  ADVISORY  WRITE 6 fe:00:13 0 EOF\n"
                     "8: -> POSIX  ADVISORY  WRITE 7 fe:00:13 0 EOF\n"
                     "9: LEASE  ACTIVE    READ 6 fe:00:13 0 EOF\n"
                     "10: POSIX  *NOINODE* WRITE 6 <none>:0 0 EOF\n"
                     "11: POSIX  ADVISORY  WRITE 6 fe:00:13 0 1",
                     &locks);
    assert_int_equal(locks.count, 9);
    for (size_t i = 1; i < locks.count; i++)
        assert_int_equal(file_lock_blocks(&locks.items[i], &locks.items[0]), i <= 2);
    assert_int_equal(locks.items[2].pid, 0);
    VECTOR_CLEAR(&locks);
}

/* A made-up runtime, whose monitors are in a table of its own. Threads 1 and 2 wait for each other,
 * and 3 for 1, until one look finds that something has changed. */
static struct world {
    uint32_t owners[4];
    uint64_t switches[4];
    int looks;
    int changing_look;
    bool changes_owner;
} world;

static bool is_in_runtime(const struct sighting *thread) {
    return thread->call.number == SYS_futex;
}

static bool read_monitor(const struct sighting *thread, struct lock_wait *wait) {
    *wait = (struct lock_wait){
        .kind = "monitor", .address = ADDRESS, .inner_owner = world.owners[thread->tid]};
    return true;
}

static int look(void *data UNUSED, pid_t pid UNUSED, struct census *census) {
    if (world.looks++ == world.changing_look && world.changes_owner)
        world.owners[2] = 3;
    else if (world.looks - 1 == world.changing_look)
        world.switches[2]++;
    for (uint32_t tid = 1; tid <= 3; tid++)
        census_put(census, &(struct sighting){.pid = 1,
                                              .tid = tid,
                                              .charge = CHARGE_SLEEP,
                                              .call = {.switches = world.switches[tid],
                                                       .inner_tid = tid,
                                                       .number = SYS_futex}});
    return 0;
}

static struct snapshot *search(int changing_look, bool changes_owner, uint64_t deadline) {
    static const struct lock_reader reader = {.read = read_monitor, .suspects = is_in_runtime};
    world = (struct world){
        .owners = {0, 2, 1, 1}, .changing_look = changing_look, .changes_owner = changes_owner};
    struct census threads = {0};
    look(NULL, 1, &threads);
    struct snapshot *found =
        wait_graph_find(&threads, &(struct census_source){.scan = look, .deadline = deadline},
                        (const struct lock_reader *const[]){&reader, NULL});
    census_clear(&threads);
    return found;
}

static void a_runtimes_locks_make_a_deadlock_too(void **state UNUSED) {
    CLEANUP(snapshot_unrefp) struct snapshot *found = search(-1, false, UINT64_MAX);
    assert_int_equal(found->deadlocks.count, 1);
    assert_int_equal(found->deadlocks.items[0].count, 2);
    assert_memory_equal(found->deadlocks.items[0].items, ((uint32_t[]){1, 2}),
                        2 * sizeof(uint32_t));
    assert_string_equal(found->outsiders.items[2].lock.kind, "monitor");
    assert_int_equal(found->outsiders.items[2].lock.owner, 1);

    CLEANUP(snapshot_unrefp) struct snapshot *hurried = search(-1, false, 0);
    assert_int_equal(hurried->outsiders.count, 0);
}

static void a_cycle_that_moves_at_either_look_is_no_deadlock(void **state UNUSED) {
    for (int changing_look = 1; changing_look <= 2; changing_look++)
        for (int changes_owner = 0; changes_owner < 2; changes_owner++) {
            CLEANUP(snapshot_unrefp)
            struct snapshot *found = search(changing_look, changes_owner, UINT64_MAX);
            assert_int_equal(found->outsiders.count, 3);
            assert_int_equal(found->deadlocks.count, 0);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_futex_has_an_owner_only_if_every_field_agrees),
        cmocka_unit_test(a_futex_whose_caller_cannot_be_read_has_no_owner),
        cmocka_unit_test(file_locks_block_by_class_mode_and_range),
        cmocka_unit_test(a_runtimes_locks_make_a_deadlock_too),
        cmocka_unit_test(a_cycle_that_moves_at_either_look_is_no_deadlock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
