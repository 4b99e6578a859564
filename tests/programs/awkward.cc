/* awkward [MILLISECONDS]: uses that much CPU time, or else for ever, under names that are hard to
 * parse: in the thread "io pool 2", main > Key::operator, > Key::operator< > weigh<int, long>. */
#include <sys/prctl.h>

#include "workload.h"

struct Key {
    void operator<(const char *text);
    void operator,(const char *text);
};

static volatile long calls;

extern "C" FRAME void probed() {
    calls = calls + 1;
}

template <class A, class B> FRAME void weigh(const char *) {
    BURN(1000000);
    probed();
    calls = calls + 1;
}

FRAME void Key::operator<(const char *text) {
    weigh<int, long>(text);
    calls = calls + 1;
}

FRAME void Key::operator,(const char *text) {
    operator<(text);
    calls = calls + 1;
}

int main(int argc, char **argv) {
    prctl(PR_SET_NAME, "io pool 2");
    say("ready");
    while (argc < 2 || seconds_of(CLOCK_THREAD_CPUTIME_ID) * 1000 < strtod(argv[1], NULL))
        Key().operator,("a (b) \" #1 d");
    return 0;
}
