/* toy spin|sleep: the interpreter of tests/toy/toy.h, which ends up doing that for ever. */
#include "workload.h"

#include <string.h>

#include "../toy/toy.h"

enum {
    CALLS = 2
};

/* A function that calls another, which then calls native code, or else spins. */
struct script {
    const char *functions[CALLS];
    void (*native)(void);
};

/* The linker marks the ends of a section. */
extern const char loop_start[] __asm__("__start_toy_loop"), loop_end[] __asm__("__stop_toy_loop");

static volatile struct toy_exports exports = {
    .magic = TOY_MAGIC, .loop_start = (__u64)loop_start, .loop_end = (__u64)loop_end};

FRAME __attribute__((section("toy_loop"))) static void interpret(const struct script *script) {
    volatile struct toy_frame frames[CALLS];
    for (int i = 0; i < CALLS; i++) {
        frames[i] = (struct toy_frame){
            .caller = exports.innermost, .name = (__u64)script->functions[i], .is_entry = i == 0};
        exports.innermost = (__u64)&frames[i];
    }
    if (script->native)
        script->native();
    else
        say("ready");
    for (;;)
        BURN(1000);
}

FRAME static void nap(void) {
    say("ready");
    for (;;)
        pause();
}

static struct script callback = {.functions = {"third", "fourth"}};

FRAME static void extension(void) {
    interpret(&callback);
}

int main(int argc, char **argv) {
    MUST(argc == 2);
    pin_stack(0);
    if (strcmp(argv[1], "sleep") == 0)
        callback.native = nap;
    interpret(&(struct script){.functions = {"first", "second"}, .native = extension});
}
