/* Spins under C++ names: a namespace, a template, an operator and an overload. */
#include "workload.h"

namespace shop {

struct Till {
    FRAME void count(unsigned long rounds) const {
        BURN(rounds);
    }
    FRAME void operator()(const char *, int) const {
        count(1000000);
    }
};

template <typename Item> struct Queue {
    FRAME void serve(Item item) {
        Till()("", item);
    }
};

} // namespace shop

int main() {
    say("ready");
    for (shop::Queue<int> queue;;)
        queue.serve(1);
}
