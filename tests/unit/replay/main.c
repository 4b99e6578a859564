/* Saves a live thread's stack, and shows what the walker makes of a saved one. */
#include <sys/stat.h>

#include "replay.h"
#include "save.h"
#include "util/text.h"

static void show(struct saved_thread *thread) {
    const struct walk *walk = replay_begin(thread);
    replay_run();
    const __u64 *end = walk->stack.words + walk->stack.header.word_count;
    for (const __u64 *word = walk->stack.words; word < end; word += FRAME_WORDS(*word)) {
        if (*word & FRAME_RUNTIME_BIT)
            printf(" %s (runtime %u, kind %u, %#llx)", saved_thread_name(thread, word) ?: "?",
                   FRAME_RUNTIME_ID(*word), FRAME_RUNTIME_KIND(*word),
                   FRAME_RUNTIME_ADDRESS(*word));
        else
            replay_print_address(thread, replay_frame_address(thread, *word), stdout);
        putchar('\n');
    }
    if (walk->stack.header.flags & STACK_TRUNCATED)
        printf(" [truncated] at ip %#llx, sp %#llx\n", walk->state.ip, walk->state.regs[UNWIND_SP]);
}

int main(int argc, char **argv) {
    CLEANUP(saved_thread_clear) struct saved_thread thread = {0};
    struct error error;
    char *rest = NULL;
    long tid = argc == 4 && text_equal(argv[1], "save") ? strtol(argv[2], &rest, 10) : 0;
    int r;
    if (tid > 0 && tid <= INT32_MAX && !*rest) {
        umask(077); /* the process's memory may hold secrets */
        r = save_thread((pid_t)tid, &thread, &error)
                ?: saved_thread_store(&thread, argv[3], &error);
    } else if (argc == 3 && text_equal(argv[1], "show")) {
        r = saved_thread_load(&thread, argv[2], &error);
    } else {
        fputs("Usage: replay save TID FILE\n       replay show FILE\n", stderr);
        return EXIT_USAGE;
    }
    if (r < 0)
        fprintf(stderr, "replay: %s\n", error.text);
    else
        show(&thread);
    replay_forget_binaries();
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
