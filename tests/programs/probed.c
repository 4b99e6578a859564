/* Puts return probes on its own functions, as a tracer would.
 *
 * Usage: probed nested|blocked|busy */
#include "workload.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

extern char __executable_start[]; /* NOLINT(bugprone-reserved-identifier,cert-*) */

static int blocks;

FRAME static void leaf(void) {
    if (blocks)
        usleep(10000);
    else
        BURN(20000000);
}

FRAME static void recurse(int depth) { /* NOLINT(misc-no-recursion) */
    if (depth > 1)
        recurse(depth - 1);
    else
        leaf();
}

FRAME static void jumped_to(void) {
    recurse(3);
}

/* It leaves by a jump, so two probes are chained on one return address. */
__attribute__((noipa)) static void jumper(void) {
    jumped_to();
}

/* The kernel cannot emulate its first instruction, and steps a copy. */
FRAME static long tiny(long value) {
    return value * 3;
}

FRAME static void call_tiny(void) {
    for (int i = 0; i < 1000; i++)
        tiny(i);
}

FRAME static void run(void (*work)(void)) {
    for (;;)
        work();
}

static void probe_return(const char *function) {
    char type[16] = "";
    FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
    MUST(file && fgets(type, sizeof(type), file));
    fclose(file);
    struct perf_event_attr probe = {.size = sizeof(probe),
                                    .type = (unsigned)strtoul(type, NULL, 10),
                                    .config = 1,
                                    .uprobe_path = (unsigned long)"/proc/self/exe",
                                    .probe_offset = (unsigned long)(function - __executable_start)};
    MUST(syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0) >= 0);
}

int main(int argc, char **argv) {
    MUST(argc == 2);
    const char *functions[] = {(char *)leaf,   (char *)recurse,   (char *)jumped_to,
                               (char *)jumper, (char *)call_tiny, (char *)tiny};
    for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++)
        probe_return(functions[i]);
    blocks = strcmp(argv[1], "blocked") == 0;
    say("ready");
    run(strcmp(argv[1], "busy") == 0 ? call_tiny : jumper);
}
