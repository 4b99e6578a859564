#include "explain/standing_waits.h"

#include "explain/wording.h"

#define NEARLY_ONE 0.9

enum {
    MOST_NOTED = 3
};

void standing_waits_note(const struct subject *subject, const struct survey *survey) {
    size_t noted = 0;
    VECTOR_FOREACH (wait, &survey->waits) {
        if (wait->where.manner != MANNER_LOCK ||
            series_least(&wait->threads, survey->axis.count) < NEARLY_ONE || noted++ >= MOST_NOTED)
            continue;
        const char *site = vocabulary_name(&survey->vocabulary, wait->where.site) ?: "unknown code";
        explanation_note(subject->explanation,
                         "In every second of %s, a thread or more of %s waited for a lock in %.*s. "
                         "If that is a hang, it began earlier: try a longer range, or `stackctl "
                         "threads` while it lasts.",
                         subject->windows.items[0]->target,
                         vocabulary_name(&survey->vocabulary, wait->where.process),
                         (int)wording_name_length(site), site);
    }
}
