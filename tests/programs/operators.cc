/* After a line, takes 32 MB through each form of operator new; after another, deletes it all.
 * It also works as a shared object whose main is called. */
#include <initializer_list>
#include <new>

#include "workload.h"

static const size_t size = 32 << 20;
static const std::align_val_t wide{256};
static void *blocks[8];

#define TAKE_BLOCK(name, index, call)                                                              \
    extern "C" FRAME void name() {                                                                 \
        blocks[index] = (call);                                                                    \
    }

TAKE_BLOCK(new_plain, 0, operator new(size))
TAKE_BLOCK(new_array, 1, operator new[](size))
TAKE_BLOCK(new_nothrow, 2, operator new(size, std::nothrow))
TAKE_BLOCK(new_array_nothrow, 3, operator new[](size, std::nothrow))
TAKE_BLOCK(new_aligned, 4, operator new(size, wide))
TAKE_BLOCK(new_array_aligned, 5, operator new[](size, wide))
TAKE_BLOCK(new_aligned_nothrow, 6, operator new(size, wide, std::nothrow))
TAKE_BLOCK(new_array_aligned_nothrow, 7, operator new[](size, wide, std::nothrow))

static bool refusal_throws() {
    try {
        blocks[0] = operator new(size << 35);
    } catch (const std::bad_alloc &) {
        return operator new(size << 35, std::nothrow) == nullptr;
    }
    return false;
}

int main() {
    MUST(refusal_throws());
    say("ready");
    await_line();
    for (auto take : {new_plain, new_array, new_nothrow, new_array_nothrow, new_aligned,
                      new_array_aligned, new_aligned_nothrow, new_array_aligned_nothrow})
        take();
    say("done new");

    await_line();
    operator delete(blocks[0], size);
    operator delete[](blocks[1], size);
    operator delete(blocks[2]);
    operator delete[](blocks[3], std::nothrow);
    operator delete(blocks[4], size, wide);
    operator delete[](blocks[5], size, wide);
    operator delete(blocks[6], wide);
    operator delete[](blocks[7], wide, std::nothrow);
    say("done delete");
    await_line();
    return 0;
}
