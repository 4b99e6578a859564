/* The real walker, over saved threads of programs that know their own stacks. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "bpf/runtime/hotspot/layout.h"
#include "replay/replay.h"
#include "replay/save.h"
#include "scratch.h"

enum {
    UNREPORTED_FRAMES = 2, /* known_stack's `report`, and the `kill` that it stops in */
    NO_SUCH_PROGRAM = 127,
};

#define TRAMPOLINE 0x7fffffffe000

static pid_t child;
static struct saved_thread thread;
static VECTOR(char *) known; /* the lines that the child printed */

/* Returns once it has printed all, or false if there is no such program. */
static bool start_child(char *const argv[]) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        execvp(argv[0], argv);
        _exit(NO_SUCH_PROGRAM);
    }
    close(ends[1]);
    CLEANUP(fclosep) FILE *output = fdopen(ends[0], "r");
    for (char line[256]; fgets(line, sizeof(line), output) && !text_equal(line, "end\n");)
        VECTOR_PUSH(&known, xstrndup(line, strcspn(line, "\n")));
    if (known.count > 0)
        return true;
    int status = 0;
    waitpid(child, &status, 0);
    child = 0;
    assert_int_equal(WEXITSTATUS(status), NO_SUCH_PROGRAM);
    return false;
}

static void end_child(void) {
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    child = 0;
}

static int forget_child(void **state UNUSED) {
    end_child();
    saved_thread_clear(&thread);
    thread = (struct saved_thread){0};
    VECTOR_FOREACH (line, &known)
        free(*line);
    VECTOR_CLEAR(&known);
    return 0;
}

/* Leaves the tests nothing but what a file held. */
static void save_and_end_child(pid_t tid) {
    CLEANUP(closep) int file = memfd_create("thread", MFD_CLOEXEC);
    CLEANUP(freep) char *path = xasprintf("/proc/self/fd/%d", file);
    CLEANUP(saved_thread_clear) struct saved_thread live = {0};
    struct error error;
    if (save_thread(tid, &live, &error) < 0 || saved_thread_store(&live, path, &error) < 0 ||
        saved_thread_load(&thread, path, &error) < 0)
        fail_msg("%s", error.text);
    end_child();
}

static void save_native(const char *depth, const char *mode) {
    assert_true(
        start_child((char *[]){"tests/programs/known_stack", (char *)depth, (char *)mode, NULL}));
    int status = 0;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
    save_and_end_child(child);
}

static const struct walk *replay(void) {
    const struct walk *walk = replay_begin(&thread);
    replay_run();
    return walk;
}

/* A frame lies just before its return address. Only one that a signal interrupted lies at it. */
static void assert_known_frames(const struct walk *walk, size_t count, size_t interrupted) {
    assert_int_equal(walk->stack.header.word_count, count);
    for (size_t i = UNREPORTED_FRAMES; i < count; i++)
        assert_int_equal(replay_frame_address(&thread, walk->stack.words[i]) + (i != interrupted),
                         strtoull(known.items[i - UNREPORTED_FRAMES], NULL, 16));
    bool is_whole = count == UNREPORTED_FRAMES + known.count;
    assert_int_equal(walk->stack.header.flags & ~STACK_CUT_MASK, is_whole ? 0 : STACK_TRUNCATED);
    assert_int_equal(STACK_CUT(walk->stack.header.flags) == CUT_UNKNOWN, is_whole);
}

static void assert_whole(const struct walk *walk) {
    assert_known_frames(walk, UNREPORTED_FRAMES + known.count, 0);
}

/* Where the return address lies that leads to that frame. */
static uint64_t slot_of_frame(size_t frame) {
    const struct walk *walk = replay_begin(&thread);
    for (size_t i = 0; i < frame; i++)
        assert_true(replay_step());
    return unwind_return_slot(&walk->state);
}

static void a_plain_stack_is_whole(void **state UNUSED) {
    save_native("3", NULL);
    assert_whole(replay());
}

static void a_walk_crosses_a_signal_frame(void **state UNUSED) {
    save_native("3", "signal");
    assert_known_frames(replay(), UNREPORTED_FRAMES + known.count, UNREPORTED_FRAMES + 1);
}

static void a_deep_stack_is_whole(void **state UNUSED) {
    save_native("1000", NULL);
    assert_true(known.count > 1000);
    assert_whole(replay());
}

static void a_stack_deeper_than_there_is_room_for_is_truncated(void **state UNUSED) {
    save_native("2000", NULL);
    assert_known_frames(replay(), STACK_MAX_WORDS - 1, 0);
}

static void max_depth_keeps_the_innermost_frames(void **state UNUSED) {
    save_native("10", NULL);
    for (__u32 depth = 1; depth <= UNREPORTED_FRAMES + known.count; depth++) {
        struct walk *walk = replay_begin(&thread);
        walk->frames_left = depth;
        replay_run();
        assert_known_frames(walk, depth, 0);
    }
}

static void an_unreadable_page_ends_in_truncated(void **state UNUSED) {
    save_native("1000", NULL);
    uint64_t page = slot_of_frame(800) / SAVED_BLOCK_SIZE * SAVED_BLOCK_SIZE;
    size_t reachable = 800;
    while (slot_of_frame(reachable - 1) >= page)
        reachable--;
    free(table_remove(&thread.blocks, page));
    assert_known_frames(replay(), reachable, 0);
}

static void a_changed_binary_is_not_trusted(void **state UNUSED) {
    save_native("3", NULL);
    saved_thread_mapping(&thread, strtoull(known.items[0], NULL, 16))->hash++;
    assert_known_frames(replay(), UNREPORTED_FRAMES, 0);
}

static void assert_same_when_carried_on(void) {
    CLEANUP(freep) struct walk *whole = xmemdup(replay(), sizeof(*whole));
    struct walk *walk = replay_begin(&thread);
    size_t stops = 0;
    do {
        walk->deadline = 2 * stops + 1; /* each turn reads the clock twice, once in time */
        replay_run();
    } while (walk->overdue && ++stops < STACK_MAX_WORDS);
    assert_true(stops > 1);
    assert_memory_equal(&walk->stack, &whole->stack, stack_bytes(&whole->stack.header));
    assert_int_equal(walk->hash, whole->hash);
}

static void a_walk_goes_on_from_its_deadline(void **state UNUSED) {
    save_native("50", "signal");
    assert_same_when_carried_on();
}

static struct return_probe hijack_return(uint64_t slot, const struct return_probe *next) {
    struct return_probe probe = {.slot = slot, .next = next};
    assert_true(saved_thread_read(&thread, slot, &probe.return_address, sizeof(uint64_t)));
    memcpy(saved_thread_block(&thread, slot)->bytes + slot % SAVED_BLOCK_SIZE,
           &(uint64_t){TRAMPOLINE}, sizeof(uint64_t));
    return probe;
}

static const struct walk *replay_with_probes(const struct return_probe *first) {
    struct walk *walk = replay_begin(&thread);
    walk->probe_trampoline = TRAMPOLINE;
    walk->next_probe = (uintptr_t)first;
    replay_run();
    return walk;
}

static void return_probes_are_undone(void **state UNUSED) {
    save_native("10", NULL);
    struct return_probe outer = hijack_return(slot_of_frame(8), NULL);
    struct return_probe inner = hijack_return(slot_of_frame(4), &outer);
    struct return_probe chained = hijack_return(inner.slot, &inner);
    struct return_probe left_by_longjmp = {.slot = 8, .return_address = 1, .next = &chained};
    assert_whole(replay_with_probes(&left_by_longjmp));

    inner.next = NULL;
    assert_known_frames(replay_with_probes(&inner), 8, 0);
}

static void save_java(void) {
    CLEANUP(freep)
    char *source = xasprintf("%s/tests/programs/java/KnownStack.java", getenv("srcdir") ?: "..");
    char *argv[] = {"java",
                    "-Xcomp",
                    "-XX:TieredStopAtLevel=1",
                    "-XX:CompileCommand=quiet",
                    "-XX:CompileCommand=compileonly,KnownStack::compiled*",
                    "-XX:CompileCommand=dontinline,KnownStack::interpreted",
                    "-XX:+UnlockDiagnosticVMOptions",
                    "-XX:+ShowHiddenFrames",
                    "-XX:-UsePerfData",
                    "-XX:+UseSerialGC",
                    source,
                    NULL};
    if (!start_child(argv))
        skip();
    save_and_end_child((pid_t)strtol(known.items[0], NULL, 10));
}

/* A frame's names are outermost first, and the JVM's list is innermost first. */
static void assert_next_methods(const char *names, size_t *next) {
    CLEANUP(freep) char *rest = xasprintf(";%s", names);
    for (char *last; (last = strrchr(rest, ';')); *last = '\0') {
        assert_true(*next < known.count);
        assert_string_equal(last + 1, known.items[(*next)++]);
    }
}

static void a_jvm_has_the_frames_that_it_reports(void **state UNUSED) {
    save_java();
    const struct walk *walk = replay();
    assert_int_equal(walk->stack.header.flags, STACK_HAS_RUNTIME | STACK_THREAD_NAMED);

    size_t next = 1;
    size_t compiled = 0;
    const __u64 *end = walk->stack.words + walk->stack.header.word_count;
    for (const __u64 *word = walk->stack.words; word < end; word += FRAME_WORDS(*word)) {
        if (!(*word & FRAME_RUNTIME_BIT))
            continue;
        const char *name = saved_thread_name(&thread, word);
        assert_non_null(name);
        if (strchr(name, '.')) /* a stub's name has none */
            assert_next_methods(name, &next);
        if (text_equal(name, "KnownStack.interpreted"))
            assert_int_equal(FRAME_RUNTIME_KIND(*word), HOTSPOT_INTERPRETED);
        compiled += text_equal(name, "KnownStack.compiledOuter;KnownStack.compiledInlined");
    }
    assert_int_equal(next, known.count);
    assert_int_equal(compiled, 3);
    assert_same_when_carried_on();
}

#define REPLAY_TEST(test) cmocka_unit_test_teardown(test, forget_child)

int main(void) {
    const struct CMUnitTest tests[] = {
        REPLAY_TEST(a_plain_stack_is_whole),
        REPLAY_TEST(a_walk_crosses_a_signal_frame),
        REPLAY_TEST(a_deep_stack_is_whole),
        REPLAY_TEST(a_stack_deeper_than_there_is_room_for_is_truncated),
        REPLAY_TEST(max_depth_keeps_the_innermost_frames),
        REPLAY_TEST(an_unreadable_page_ends_in_truncated),
        REPLAY_TEST(a_changed_binary_is_not_trusted),
        REPLAY_TEST(a_walk_goes_on_from_its_deadline),
        REPLAY_TEST(return_probes_are_undone),
        REPLAY_TEST(a_jvm_has_the_frames_that_it_reports),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    replay_forget_binaries();
    return failures;
}
