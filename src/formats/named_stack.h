/* A stack as text formats list it, innermost first, while later lines can still change its frames.
 * A zeroed one is empty. */
#pragma once

#include "formats/input.h"
#include "profile/profile.h"
#include "util/vector.h"

struct named_frame {
    size_t at; /* in `names` */
    const char *suffix;
};

struct named_stack {
    VECTOR(char) names;
    VECTOR(struct named_frame) frames;
};

void named_stack_clear(struct named_stack *stack);
/* Empties it, and keeps its memory. */
void named_stack_reset(struct named_stack *stack);

/* Adds a caller. `suffix` must outlive the stack. */
void named_stack_push(struct named_stack *stack, const char *name, size_t length,
                      const char *suffix);
void named_stack_push_text(struct named_stack *stack, const char *name);
/* Adds the frames that a symbol from perf or a tool like it stands for, in stackd's spelling.
 * `module` is a path, or empty. Changes `symbol`. */
void named_stack_push_symbol(struct named_stack *stack, char *symbol, const char *module,
                             const char *suffix);
/* Makes the frames from `first` on the innermost ones, in their order. */
void named_stack_move_inside(struct named_stack *stack, size_t first);

/* Valid until the next push. */
static inline const char *named_stack_name(const struct named_stack *stack, size_t frame) {
    return stack->names.items + stack->frames.items[frame].at;
}

/* Adds the stack to `profile` unless it is empty or weighs nothing, and resets it. */
void named_stack_flush(struct named_stack *stack, struct profile *profile, double weight);
