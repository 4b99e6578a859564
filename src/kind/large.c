/* Large mappings, of which the first few in a while also go to the journal. */
#include <inttypes.h>

#include "kind/kind.h"
#include "profile/unit.h"
#include "util/log.h"

static void publish(struct target_slot *slot, const struct target_config *config) {
    slot->large_alloc = config->large_alloc;
}

static void on_sum(const struct named_sum *sum) {
    if (sum->variant != CHARGE_VARIANT(CHARGE_LARGE_NEWS))
        return;
    char frames[3500] = "";
    size_t length = 0;
    for (size_t depth = 0; length < sizeof(frames); depth++) {
        CLEANUP(freep) char *frame = stack_namer_last_frame(sum->namer, depth);
        if (!frame)
            break;
        length += (size_t)snprintf(frames + length, sizeof(frames) - length, "%s%s",
                                   depth ? " < " : "", frame);
    }
    const struct stack_header *stack = sum->stack;
    log_message(LOG_NOTICE, sum->target,
                "large allocation of %s (%" PRIu64 " bytes) by %.*s[%" PRIu32 "], thread %.*s: %s",
                unit_format(unit_of(UNIT_BYTES), (double)sum->weight).text, sum->weight, COMM_SIZE,
                stack->process_name, stack->pid, COMM_SIZE, stack->thread_name, frames);
}

const struct kind large_kind = {.feature = FEATURE_LARGE, .publish = publish, .on_sum = on_sum};
