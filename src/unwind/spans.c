#include "unwind/spans.h"

#include "util/compare.h"

void spans_clear(struct spans *spans) {
    VECTOR_CLEAR(spans);
}

static int compare_spans(const void *left, const void *right) {
    const struct span *a = left;
    const struct span *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->value, b->value);
}

static bool is_sorted(const struct spans *spans) {
    for (size_t i = 1; i < spans->count; i++) {
        if (spans->items[i].start < span_end(&spans->items[i - 1]))
            return false;
    }
    return true;
}

/* Appends the part of `span` that lies before `limit` and after all of `spans`. */
static void append_clipped(struct spans *spans, struct span span, uint64_t limit) {
    uint64_t taken = spans->count ? span_end(&spans->items[spans->count - 1]) : 0;
    uint64_t end = span_end(&span);
    spans_add(spans, span.start > taken ? span.start : taken, end < limit ? end : limit,
              span.value);
}

void spans_sort(struct spans *spans) {
    if (is_sorted(spans))
        return;
    qsort(spans->items, spans->count, sizeof(struct span), compare_spans);
    size_t count = spans->count;
    spans->count = 0;
    for (size_t i = 0; i < count; i++)
        append_clipped(spans, spans->items[i], UINT64_MAX);
}

size_t spans_before(const struct spans *spans, uint64_t address) {
    return COUNT_LEADING(spans->count, i, span_end(&spans->items[i]) <= address);
}

const struct span *spans_find(const struct spans *spans, uint64_t address) {
    size_t i = spans_before(spans, address);
    return i < spans->count && spans->items[i].start <= address ? &spans->items[i] : NULL;
}

/* Empties both lists into a new one, in which `top` hides `bottom`. */
static struct spans overlay(struct spans *top, struct spans *bottom) {
    struct spans result = {0};
    if (top->count == 0 || bottom->count == 0) {
        struct spans *only = top->count ? top : bottom;
        result = *only;
        *only = (struct spans){0};
    }

    size_t below = 0;
    for (size_t i = 0; i <= top->count; i++) {
        uint64_t limit = i < top->count ? top->items[i].start : UINT64_MAX;
        for (; below < bottom->count && bottom->items[below].start < limit; below++) {
            append_clipped(&result, bottom->items[below], limit);
            if (span_end(&bottom->items[below]) > limit)
                break;
        }
        if (i < top->count)
            VECTOR_PUSH(&result, top->items[i]);
    }
    spans_clear(top);
    spans_clear(bottom);
    return result;
}

void spans_fill(struct spans *spans, struct spans *other) {
    spans_sort(other);
    *spans = overlay(spans, other);
}

void spans_override(struct spans *spans, struct spans *other) {
    spans_sort(other);
    *spans = overlay(other, spans);
}
