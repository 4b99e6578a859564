/* Spins under names that would break a folded file. */
#include "workload.h"

static void semicolon(void) __asm__("\"semi;colon\"");
static void broken(void) __asm__("\"broken\xff\x1b-\xc3\xa9\"");
static void numbered(void) __asm__("\"number 7\"");

FRAME static void numbered(void) {
    BURN(1000000);
}

FRAME static void broken(void) {
    numbered();
}

FRAME static void semicolon(void) {
    broken();
}

FRAME static void *run(void *unused) {
    name_thread("t;\n\xe2\x82 12");
    say("ready");
    for (;;)
        semicolon();
    return unused;
}

int main(void) {
    name_thread("p;\t\xff 3");
    return pthread_join(start_thread(run, NULL), NULL);
}
