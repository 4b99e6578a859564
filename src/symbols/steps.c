#include "symbols/steps.h"

#include "util/compare.h"

static int compare_claims(const void *left, const void *right) {
    const struct claim *a = left;
    const struct claim *b = right;
    return COMPARE(a->start, b->start);
}

/* The claims that have begun form a heap, with the highest priority on top. */
static void heap_push(struct claim *heap, size_t *size, struct claim claim) {
    size_t at = (*size)++;
    for (; at > 0 && heap[(at - 1) / 2].priority < claim.priority; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = claim;
}

static void heap_pop(struct claim *heap, size_t *size) {
    struct claim last = heap[--*size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < *size; at = child) {
        if (child + 1 < *size && heap[child + 1].priority > heap[child].priority)
            child++;
        if (heap[child].priority <= last.priority)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
}

void steps_append(step_vector *steps, claim_vector *claims) {
    if (claims->count == 0)
        return;
    qsort(claims->items, claims->count, sizeof(struct claim), compare_claims);

    struct claim *heap = claims->items; /* grows into the places of the claims already taken */
    size_t size = 0;
    uint32_t current = 0;
    for (size_t next = 0; next < claims->count || size > 0;) {
        uint32_t at = size > 0 ? heap->end : UINT32_MAX;
        if (next < claims->count && claims->items[next].start < at)
            at = claims->items[next].start;
        while (next < claims->count && claims->items[next].start == at)
            heap_push(heap, &size, claims->items[next++]);
        while (size > 0 && heap->end <= at)
            heap_pop(heap, &size);

        uint32_t value = size > 0 ? heap->value : 0;
        if (value != current)
            VECTOR_PUSH(steps, (struct step){at, value});
        current = value;
    }
    claims->count = 0;
}

/* Where one run ends and the next begins, the beginning comes last and so counts. */
static int compare_steps(const void *left, const void *right) {
    const struct step *a = left;
    const struct step *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->value, b->value);
}

void steps_sort(step_vector *steps) {
    if (steps->count > 0)
        qsort(steps->items, steps->count, sizeof(struct step), compare_steps);
}

struct step steps_find(const struct step *steps, size_t count, uint64_t address) {
    size_t begun = COUNT_LEADING(count, i, steps[i].start <= address);
    return begun > 0 && address <= UINT32_MAX ? steps[begun - 1] : (struct step){0};
}
