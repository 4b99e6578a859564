/* The insides of a toy interpreter, which shows what adding a runtime takes. Like CPython, it runs
 * many of its own frames in one native call of its loop, and native code can call back into it. */
#pragma once

#include <linux/types.h>

#define TOY_MAGIC 0x7374726f70786574ULL
#define TOY_NAME_SIZE 32

struct toy_frame {
    __u64 caller;   /* a struct toy_frame, or 0 */
    __u64 name;     /* of its function; the text lasts as long as the process */
    __u64 is_entry; /* the outermost that this call of the loop runs */
};

/* It lies in the program's data. */
struct toy_exports {
    __u64 magic;
    __u64 loop_start;
    __u64 loop_end;
    __u64 innermost; /* a struct toy_frame; there is one thread */
};

/* What the descriptor tells the step. */
struct toy_layout {
    __u64 innermost_at;
};
