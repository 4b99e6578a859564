#include "formats/java_threads.h"

#include "formats/java_name.h"
#include "profile/frame.h"
#include "util/text.h"

void java_threads_clear(struct java_threads *threads) {
    free(threads->name);
    named_stack_clear(&threads->stack);
}

enum java_state java_state_of(const char *text) {
    if (text_after(text, "RUNNABLE"))
        return JAVA_RUNNING;
    bool waits = text_after(text, "BLOCKED") || text_after(text, "WAITING") ||
                 text_after(text, "TIMED_WAITING");
    return waits ? JAVA_WAITING : JAVA_IDLE;
}

void java_threads_begin(struct java_threads *threads, struct span name, enum java_state state) {
    java_threads_end(threads);
    threads->name = xstrndup(name.text, name.length);
    threads->state = state;
}

bool java_threads_push(struct java_threads *threads, const char *element) {
    CLEANUP(freep) char *name = java_name_of_element(element);
    if (name)
        named_stack_push(&threads->stack, name, strlen(name), FRAME_SUFFIX_JIT);
    return name != NULL;
}

static const struct profile_type *chosen_type(const struct import *import) {
    return import->wanted ? import->wanted : PROFILE_TYPE(TYPE_CPU);
}

static bool state_counts(const struct import *import, enum java_state state) {
    if (state == JAVA_UNSTATED)
        return !import->wanted || import->wanted == PROFILE_TYPE(TYPE_WALL);
    return state != JAVA_IDLE &&
           profile_type_includes(chosen_type(import),
                                 PROFILE_TYPE(state == JAVA_RUNNING ? TYPE_CPU : TYPE_OFFCPU));
}

/* The JVM's own threads have no Java frames, and say RUNNABLE even when they sleep. */
void java_threads_end(struct java_threads *threads) {
    struct named_stack *stack = &threads->stack;
    if (threads->name && stack->frames.count > 0) {
        threads->counts[threads->state]++;
        named_stack_push_text(stack, threads->name);
        if (threads->state == JAVA_WAITING) {
            named_stack_push_text(stack, FRAME_SLEEP);
            named_stack_move_inside(stack, stack->frames.count - 1);
        }
        if (state_counts(threads->import, threads->state))
            named_stack_flush(stack, threads->import->profile, 1);
    }
    named_stack_reset(stack);
    free(TAKE(threads->name));
}

int java_threads_finish(struct java_threads *threads, struct error *error) {
    java_threads_end(threads);
    struct import *import = threads->import;
    const size_t *counts = threads->counts;
    import->type = counts[JAVA_UNSTATED] > 0 ? import->wanted : chosen_type(import);
    import->unit = unit_of(UNIT_THREADS);
    import->owners.thread = true;

    if (counts[JAVA_UNSTATED] > 0 && !state_counts(import, JAVA_UNSTATED))
        return error_set(error, -ENODATA,
                         "it does not say which threads run and which wait; leave out --type");
    if (counts[JAVA_UNSTATED] + counts[JAVA_RUNNING] + counts[JAVA_WAITING] == 0)
        return error_set(error, -ENODATA,
                         "it has no live thread with frames as jstack writes them; if a log has "
                         "put a prefix on each line, cut that off");
    if (profile_stack_count(import->profile) == 0)
        return error_set(error, -ENODATA,
                         "no thread counts as %s: %zu are RUNNABLE (--type cpu) and %zu are "
                         "blocked or waiting (--type offcpu)",
                         chosen_type(import)->name, counts[JAVA_RUNNING], counts[JAVA_WAITING]);
    if (!import->wanted && counts[JAVA_WAITING] > 0)
        import_remark(
            import, "only RUNNABLE threads are shown; --type wall adds the %zu blocked or waiting",
            counts[JAVA_WAITING]);
    return 0;
}
