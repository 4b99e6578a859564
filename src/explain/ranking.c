#include "explain/ranking.h"

#include <ctype.h>
#include <math.h>

#include "formats/time_text.h"
#include "util/compare.h"
#include "util/text.h"

enum {
    MOST_ROUTINES = 3
};

static int compare_findings(const void *left, const void *right) {
    const struct finding *a = left;
    const struct finding *b = right;
    return COMPARE(b->importance, a->importance)
               ?: COMPARE(a->time.since, b->time.since)
               ?: strcmp(a->source, b->source) ?: strcmp(a->summary, b->summary);
}

static void sort(finding_list *findings) {
    if (findings->count > 0)
        qsort(findings->items, findings->count, sizeof(*findings->items), compare_findings);
}

static uint64_t length_of(const struct finding *finding) {
    return finding->time.until - finding->time.since;
}

static bool coincide(const struct finding *a, const struct finding *b) {
    return a->actors.count > 0 && b->actors.count > 0 && time_range_overlaps(a->time, b->time) &&
           length_of(b) <= 4 * length_of(a);
}

/* Whether `cause` is about a thread that `effect` has further along its chain. */
static bool leads_to(const struct finding *effect, const struct finding *cause) {
    for (size_t i = 1; i < effect->actors.count; i++)
        if (effect->actors.items[i] == cause->actors.items[0])
            return true;
    return false;
}

static bool share_culprit(const struct finding *a, const struct finding *b) {
    return a->kind == b->kind && a->actors.count > 1 && b->actors.count > 1 &&
           text_equal(a->source, b->source) &&
           a->actors.items[a->actors.count - 1] == b->actors.items[b->actors.count - 1];
}

/* A story is told from its victims, unless they are a few bystanders of a greater one's. */
static bool tells(const struct finding *teller, const struct finding *told) {
    if (!coincide(teller, told))
        return false;
    if (share_culprit(teller, told) && teller->importance > 1.5 * told->importance)
        return true;
    if (share_culprit(teller, told) && told->importance > 1.5 * teller->importance)
        return false;
    return leads_to(teller, told) ||
           (share_culprit(teller, told) && teller < told && !leads_to(told, teller));
}

static void note_routines(struct explanation *explanation) {
    size_t count = 0;
    VECTOR_FOREACH (finding, &explanation->findings) {
        if (!finding->is_routine)
            continue;
        if (count++ < MOST_ROUTINES)
            explanation_note(explanation, "Routine in %s, and so left out: %c%s", finding->target,
                             tolower((unsigned char)*finding->summary), finding->summary + 1);
        finding_clear(finding);
    }
}

void findings_rank(struct explanation *explanation) {
    finding_list *findings = &explanation->findings;
    sort(findings);
    VECTOR_FOREACH (teller, findings)
        VECTOR_FOREACH (told, findings)
            if (teller != told && tells(teller, told)) {
                teller->importance = fmax(teller->importance, told->importance);
                teller->is_routine &= told->is_routine;
                finding_clear(told);
            }
    note_routines(explanation);
    size_t kept = 0;
    VECTOR_FOREACH (finding, findings)
        if (finding->summary)
            findings->items[kept++] = *finding;
    findings->count = kept;
    sort(findings);
}
