#include "symbols/steps.h"

#include "util/compare.h"

static int compare_spans(const void *left, const void *right) {
    const struct span *a = left;
    const struct span *b = right;
    return COMPARE(a->start, b->start);
}

/* The spans that have begun form a heap, with the highest priority on top. */
static void heap_push(struct span *heap, size_t *size, struct span span) {
    size_t at = (*size)++;
    for (; at > 0 && heap[(at - 1) / 2].priority < span.priority; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = span;
}

static void heap_pop(struct span *heap, size_t *size) {
    struct span last = heap[--*size];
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

void steps_append(step_vector *steps, span_vector *spans) {
    if (spans->count == 0)
        return;
    qsort(spans->items, spans->count, sizeof(struct span), compare_spans);

    struct span *heap = spans->items; /* grows into the places of the spans already taken */
    size_t size = 0;
    uint32_t current = 0;
    for (size_t next = 0; next < spans->count || size > 0;) {
        uint32_t at = size > 0 ? heap->end : UINT32_MAX;
        if (next < spans->count && spans->items[next].start < at)
            at = spans->items[next].start;
        while (next < spans->count && spans->items[next].start == at)
            heap_push(heap, &size, spans->items[next++]);
        while (size > 0 && heap->end <= at)
            heap_pop(heap, &size);

        uint32_t value = size > 0 ? heap->value : 0;
        if (value != current)
            VECTOR_PUSH(steps, (struct step){at, value});
        current = value;
    }
    spans->count = 0;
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
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (steps[middle].start <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low > 0 && address <= UINT32_MAX ? steps[low - 1] : (struct step){0};
}
