#include "profile/bottleneck.h"

/* A thread, or an owner that is none. Each waits for one other at most. */
struct node {
    struct node *next;
    const struct snapshot_lock *held;
    size_t direct;  /* waiters */
    size_t pending; /* those of them that have not been added yet */
    size_t behind;
    bool is_added;
};

struct graph {
    struct table by_id;
    struct node *nodes;
    size_t count;
};

static struct node *node_of(struct graph *graph, uint32_t id, bool is_thread) {
    uint64_t key = (uint64_t)id << 1 | is_thread;
    struct node *node = table_get(&graph->by_id, key);
    if (!node) {
        node = &graph->nodes[graph->count++];
        table_put(&graph->by_id, key, node);
    }
    return node;
}

static void add_wait(struct graph *graph, const struct snapshot_thread *thread) {
    const struct snapshot_lock *lock = &thread->lock;
    if (!lock->owner)
        return;
    struct node *waiter = node_of(graph, thread->tid, true);
    if (waiter->next)
        return;
    waiter->next = node_of(graph, lock->owner, lock->held_by == SNAPSHOT_OWNER_THREAD);
    waiter->next->held = lock;
    waiter->next->direct++;
    waiter->next->pending++;
}

static void add_up_chain(struct node *node) {
    for (; node->next && node->pending == 0 && !node->is_added; node = node->next) {
        node->is_added = true;
        node->next->behind += node->behind + 1;
        node->next->pending--;
    }
}

static void add_up_cycle(struct node *first) {
    size_t total = 0;
    for (struct node *node = first; node->pending > 0; node = node->next) {
        node->pending = 0;
        total += node->behind + 1;
    }
    for (struct node *node = first; !node->is_added; node = node->next) {
        node->is_added = true;
        node->behind = total - 1;
    }
}

struct bottleneck bottleneck_find(const struct snapshot *snapshot) {
    size_t most = 2 * (snapshot->threads.count + snapshot->outsiders.count);
    CLEANUP(freep) struct node *nodes = xcalloc(most, sizeof(*nodes));
    struct graph graph = {.nodes = nodes};
    VECTOR_FOREACH (thread, &snapshot->threads)
        add_wait(&graph, thread);
    VECTOR_FOREACH (thread, &snapshot->outsiders)
        add_wait(&graph, thread);
    table_clear(&graph.by_id, NULL);

    for (size_t i = 0; i < graph.count; i++)
        add_up_chain(&nodes[i]);
    struct node best = {0};
    for (size_t i = 0; i < graph.count; i++) {
        if (nodes[i].pending > 0)
            add_up_cycle(&nodes[i]);
        if (nodes[i].behind > best.behind ||
            (best.held && nodes[i].behind == best.behind && nodes[i].direct > best.direct))
            best = nodes[i];
    }
    return (struct bottleneck){.lock = best.held, .waiters = best.behind};
}
