#include "formats/named_stack.h"

#include "formats/import.h"
#include "formats/java_name.h"
#include "formats/symbol_name.h"
#include "profile/frame.h"
#include "util/text.h"

void named_stack_clear(struct named_stack *stack) {
    VECTOR_CLEAR(&stack->names);
    VECTOR_CLEAR(&stack->frames);
}

void named_stack_reset(struct named_stack *stack) {
    stack->names.count = stack->frames.count = 0;
}

void named_stack_push(struct named_stack *stack, const char *name, size_t length,
                      const char *suffix) {
    VECTOR_PUSH(&stack->frames, (struct named_frame){.at = stack->names.count, .suffix = suffix});
    VECTOR_RESERVE(&stack->names, length + 1);
    *(char *)mempcpy(stack->names.items + stack->names.count, name, length) = '\0';
    stack->names.count += length + 1;
}

void named_stack_push_text(struct named_stack *stack, const char *name) {
    named_stack_push(stack, name, strlen(name), "");
}

static void push_methods(struct named_stack *stack, char *methods) {
    for (char *inner; (inner = strrchr(methods, ';')); *inner = '\0')
        named_stack_push(stack, inner + 1, strlen(inner + 1), "");
    named_stack_push_text(stack, methods);
}

void named_stack_push_symbol(struct named_stack *stack, char *symbol, const char *module,
                             const char *suffix) {
    module = basename(module);
    if (*module && (!*symbol || text_equal(symbol, FRAME_UNKNOWN))) {
        /* Nothing says where a nameless function starts, so all of a module's are one frame. */
        CLEANUP(freep) char *name = *module == '[' ? xstrdup(module) : xasprintf("[%s]", module);
        named_stack_push(stack, name, strlen(name), suffix);
        return;
    }

    bool is_jit = text_equal(suffix, FRAME_SUFFIX_JIT);
    CLEANUP(freep) char *methods = is_jit || !*module ? java_name_unfold(symbol) : NULL;
    if (methods) {
        push_methods(stack, methods);
        return;
    }
    if (!is_jit)
        symbol_name_shorten(symbol);
    named_stack_push(stack, symbol, strlen(symbol), suffix);
}

void named_stack_move_inside(struct named_stack *stack, size_t first) {
    struct named_frame *frames = stack->frames.items;
    size_t moved = stack->frames.count - first;
    CLEANUP(freep) struct named_frame *inner = xmemdup(frames + first, moved * sizeof(*frames));
    memmove(frames + moved, frames, first * sizeof(*frames));
    memcpy(frames, inner, moved * sizeof(*frames));
}

void named_stack_flush(struct named_stack *stack, struct profile *profile, double weight) {
    frame_list frames = {0};
    VECTOR_RESERVE(&frames, stack->frames.count + 1);
    for (size_t i = 0; i < stack->frames.count && weight > 0; i++) {
        const char *name = named_stack_name(stack, i);
        frame_list_push(&frames, profile, name, strlen(name), stack->frames.items[i].suffix);
    }
    frame_list_flush_reversed(&frames, profile, weight);
    VECTOR_CLEAR(&frames);
    named_stack_reset(stack);
}
