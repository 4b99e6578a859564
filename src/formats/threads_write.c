#include "formats/threads_write.h"

#include <math.h>

#include "formats/folded_write.h"
#include "formats/locks_write.h"
#include "formats/snapshot_json.h"
#include "formats/time_text.h"
#include "profile/frame.h"
#include "profile/unit.h"
#include "util/clock.h"
#include "util/table.h"
#include "util/text.h"
#include "util/vector.h"

enum {
    MAX_THREADS_SHOWN = 12
};

/* The threads whose stacks read the same in this format. */
struct group {
    size_t index;
    VECTOR(const struct snapshot_thread *) threads;
    VECTOR(const struct snapshot_stack *) stacks; /* with these names, perhaps at other lines */
    struct lock_lines locks;
};

struct thread_groups {
    enum threads_format format;
    VECTOR(struct snapshot *) snapshots;
    struct profile *profile; /* a stack for each group */
    VECTOR(struct group) groups;
};

struct thread_groups *thread_groups_new(enum threads_format format) {
    struct thread_groups *groups = NEW(struct thread_groups);
    *groups = (struct thread_groups){.format = format, .profile = profile_new()};
    return groups;
}

void thread_groups_free(struct thread_groups *groups) {
    if (!groups)
        return;
    VECTOR_FOREACH (group, &groups->groups) {
        VECTOR_CLEAR(&group->threads);
        VECTOR_CLEAR(&group->stacks);
        lock_lines_clear(&group->locks);
    }
    VECTOR_CLEAR(&groups->groups);
    profile_free(groups->profile);
    VECTOR_FOREACH (snapshot, &groups->snapshots)
        snapshot_unref(*snapshot);
    VECTOR_CLEAR(&groups->snapshots);
    free(groups);
}

typedef VECTOR(uint32_t) frame_list;

static void push(struct thread_groups *groups, frame_list *frames, const char *name) {
    uint32_t frame = profile_frame(groups->profile, name, strlen(name));
    VECTOR_PUSH(frames, frame);
}

/* pt-pmp leaves out template arguments and spaces, which its readers take for separators. */
static char *shorten_for_pmp(const char *name, size_t length) {
    char *text = xstrndup(name, length);
    char *end = text;
    unsigned depth = 0;
    for (const char *at = name; at < name + length; at++) {
        bool is_operator = memmem(name, (size_t)(at - name), "operator", strlen("operator"));
        if (*at == '<' && (depth > 0 || !is_operator) && at > name && at[-1] != '.')
            depth++;
        else if (*at == '>' && depth > 0)
            depth--;
        else if (depth == 0 && *at != ' ' && *at != ',')
            *end++ = *at;
    }
    *end = '\0';
    return text;
}

/* gdb, and so pt-pmp, has no kernel frames and does not mark the others. */
static void push_frame(struct thread_groups *groups, frame_list *frames, const char *name) {
    bool marked =
        text_ends_with(name, FRAME_SUFFIX_INLINED) || text_ends_with(name, FRAME_SUFFIX_JIT);
    if (groups->format != THREADS_PMP) {
        push(groups, frames, name);
    } else if (!text_ends_with(name, FRAME_SUFFIX_KERNEL)) {
        CLEANUP(freep)
        char *plain =
            shorten_for_pmp(name, strlen(name) - (marked ? strlen(FRAME_SUFFIX_INLINED) : 0));
        push(groups, frames, plain);
    }
}

static void spell_key(struct thread_groups *groups, const struct snapshot_thread *thread,
                      const struct snapshot_stack *stack, frame_list *frames) {
    if (groups->format == THREADS_FOLDED) {
        push(groups, frames, thread->process);
        push(groups, frames, thread->name);
    }
    VECTOR_FOREACH (frame, &stack->frames)
        push_frame(groups, frames, frame->name);
    CLEANUP(freep) char *state = xasprintf("[%s]", snapshot_state_names[thread->state]);
    if (groups->format == THREADS_TEXT ||
        (groups->format == THREADS_FOLDED && thread->state != SNAPSHOT_STATE_RUNNING))
        push(groups, frames, state);
    if (frames->count == 0)
        push(groups, frames, "??");
}

static struct group *find_group(struct thread_groups *groups, const struct snapshot_thread *thread,
                                const struct snapshot_stack *stack) {
    frame_list frames = {0};
    spell_key(groups, thread, stack, &frames);
    size_t index = profile_add(groups->profile, frames.items, frames.count, 1);
    VECTOR_CLEAR(&frames);
    if (index == groups->groups.count)
        VECTOR_PUSH(&groups->groups, (struct group){index});
    return &groups->groups.items[index];
}

void thread_groups_add(struct thread_groups *groups, struct snapshot *snapshot) {
    VECTOR_PUSH(&groups->snapshots, snapshot_ref(snapshot));
    if (groups->format == THREADS_JSON)
        return;
    struct table index = snapshot_index(snapshot);
    VECTOR_FOREACH (thread, &snapshot->threads) {
        const struct snapshot_stack *stack = &snapshot->stacks.items[thread->stack];
        struct group *group = find_group(groups, thread, stack);
        VECTOR_PUSH(&group->threads, thread);
        if (group->stacks.count == 0 || group->stacks.items[group->stacks.count - 1] != stack)
            VECTOR_PUSH(&group->stacks, stack);
        if (groups->format == THREADS_TEXT)
            lock_lines_add(&group->locks, &index, thread);
    }
    table_clear(&index, NULL);
}

static struct time_text time_of_first(const struct thread_groups *groups, const char *format) {
    uint64_t time =
        groups->snapshots.count > 0 ? groups->snapshots.items[0]->time : clock_now(CLOCK_REALTIME);
    return time_format(time, false, format);
}

static void write_pmp_group(const struct thread_groups *groups, const struct group *group,
                            FILE *stream) {
    struct profile_stack stack = profile_stack(groups->profile, group->index);
    fprintf(stream, "%7zu ", group->threads.count);
    for (size_t level = stack.depth; level-- > 0;)
        fprintf(stream, "%s%s", profile_frame_name(groups->profile, stack.frames[level]),
                level > 0 ? "," : "\n");
}

static void write_waits(const struct group *group, FILE *stream) {
    double least = INFINITY;
    double most = 0;
    bool longer = false;
    bool all_known = true;
    VECTOR_FOREACH (thread, &group->threads) {
        if ((*thread)->wait == SNAPSHOT_WAIT_UNKNOWN) {
            all_known = false;
            continue;
        }
        least = fmin(least, (double)(*thread)->waited);
        most = fmax(most, (double)(*thread)->waited);
        longer |= (*thread)->wait == SNAPSHOT_WAIT_AT_LEAST;
    }
    if (least > most)
        return;
    struct unit_text from = unit_format(unit_of(UNIT_MICROSECONDS), least);
    struct unit_text to = unit_format(unit_of(UNIT_MICROSECONDS), most);
    bool same = text_equal(from.text, to.text);
    fprintf(stream, "%s for %s%s%s%s", all_known ? "" : ", some", from.text, same ? "" : " to ",
            same ? "" : to.text, longer ? " or more" : "");
}

static void write_members(const struct group *group, FILE *stream) {
    struct table seen = {0};
    const char *name = NULL;
    VECTOR_FOREACH (thread, &group->threads) {
        uint32_t tid = (*thread)->tid;
        if (table_put(&seen, tid, stream) || seen.count > MAX_THREADS_SHOWN)
            continue;
        if (!name || !text_equal(name, (*thread)->name))
            fprintf(stream, "%s%s", name ? "; " : "  ", (*thread)->name);
        name = (*thread)->name;
        fprintf(stream, " %u", tid);
    }
    if (seen.count > MAX_THREADS_SHOWN)
        fprintf(stream, " and %zu more", seen.count - MAX_THREADS_SHOWN);
    fputc('\n', stream);
    table_clear(&seen, NULL);
}

static const char *line_of(const struct snapshot_stack *stack, size_t level) {
    return (level < stack->frames.count ? stack->frames.items[level].line : NULL) ?: "";
}

/* Empty unless the group's threads agree on it. */
static const char *line_at(const struct group *group, size_t level) {
    const char *line = line_of(group->stacks.items[0], level);
    VECTOR_FOREACH (stack, &group->stacks)
        if (!text_equal(line, line_of(*stack, level)))
            return "";
    return line;
}

static void write_text_group(const struct thread_groups *groups, const struct group *group,
                             FILE *stream) {
    const struct snapshot_thread *first = group->threads.items[0];
    size_t count = group->threads.count;
    fprintf(stream, "\n%zu %s%s, %s", count, groups->snapshots.count > 1 ? "sighting" : "thread",
            count == 1 ? "" : "s", snapshot_state_names[first->state]);
    write_waits(group, stream);
    fputs(first->unread ? "; the user stack could not be read\n" : "\n", stream);
    write_members(group, stream);
    lock_lines_write(&group->locks, stream);

    struct profile_stack stack = profile_stack(groups->profile, group->index);
    for (size_t level = stack.depth - 1; level-- > 0;) {
        const char *line = line_at(group, level);
        fprintf(stream, "    %s%s%s\n", profile_frame_name(groups->profile, stack.frames[level]),
                *line ? "  at " : "", line);
    }
}

static void write_text_heading(const struct thread_groups *groups, FILE *stream) {
    size_t snapshots = groups->snapshots.count;
    size_t threads = (size_t)profile_total(groups->profile);
    fprintf(stream, "%s: ", time_of_first(groups, "%F %T %Z").text);
    if (snapshots > 1)
        fprintf(stream, "%zu snapshots, %zu sightings of threads", snapshots, threads);
    else
        fprintf(stream, "%zu thread%s", threads, threads == 1 ? "" : "s");
    fprintf(stream, " in %zu group%s, innermost frame first\n", groups->groups.count,
            groups->groups.count == 1 ? "" : "s");
    locks_write_summary(groups->snapshots.items, snapshots, stream);
}

static void write_json(const struct thread_groups *groups, FILE *stream) {
    VECTOR_FOREACH (snapshot, &groups->snapshots) {
        json_auto_t *json = snapshot_to_json(*snapshot);
        snapshot_json_add_frames(json);
        json_dumpf(json, stream, JSON_COMPACT);
        fputc('\n', stream);
    }
}

static int compare_groups(const void *a, const void *b) {
    const struct group *first = a;
    const struct group *second = b;
    if (first->threads.count != second->threads.count)
        return first->threads.count > second->threads.count ? -1 : 1;
    return first->index < second->index ? -1 : 1;
}

void thread_groups_write(const struct thread_groups *groups, FILE *stream) {
    if (groups->format == THREADS_FOLDED) {
        (void)folded_write_stream(groups->profile, stream);
        return;
    }
    if (groups->format == THREADS_JSON) {
        write_json(groups, stream);
        return;
    }
    if (groups->format == THREADS_PMP)
        fprintf(stream, "%s\n", time_of_first(groups, "%a %b %e %T %Z %Y").text);
    else
        write_text_heading(groups, stream);

    size_t count = groups->groups.count;
    CLEANUP(freep) struct group *sorted = xmemdup(groups->groups.items, count * sizeof(*sorted));
    qsort(sorted, count, sizeof(*sorted), compare_groups);
    for (size_t i = 0; i < count; i++)
        (groups->format == THREADS_PMP ? write_pmp_group : write_text_group)(groups, &sorted[i],
                                                                             stream);
}
