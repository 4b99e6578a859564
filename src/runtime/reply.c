#include "runtime/reply.h"

#include <stdatomic.h>

#include "util/clock.h"
#include "util/memory_budget.h"
#include "util/text.h"

#define LEAST_PATIENCE (20 * USEC_PER_MSEC)
#define MOST_PATIENCE (3600 * USEC_PER_SEC)

enum {
    MAX_CONTAINERS = 64, /* so that details cannot nest deeper than a reader of metadata goes */
};

static _Atomic size_t bytes_held;

static size_t reserve(uint64_t wanted) {
    size_t room = memory_share_count(MEMORY_JIT_NAMES, 1, RUNTIME_REPLIES_BYTES);
    size_t held = bytes_held;
    size_t size;
    do {
        size =
            held + RUNTIME_REPLY_ASSURED_BYTES < room ? room - held : RUNTIME_REPLY_ASSURED_BYTES;
        size = size < RUNTIME_MAX_NAMES_BYTES ? size : RUNTIME_MAX_NAMES_BYTES;
        size = size < wanted ? size : wanted;
    } while (!atomic_compare_exchange_weak(&bytes_held, &held, held + size));
    return size;
}

static void take_names(struct runtime_reply *reply, uint64_t size, int fd, runtime_frames *frames) {
    size_t places_size = frames->count * sizeof(uint32_t);
    CLEANUP(freep) uint32_t *places = xcalloc(frames->count + 1, sizeof(*places));
    reply->names_size = reserve(size);
    reply->names = xreallocarray(NULL, reply->names_size + 1, 1);
    ssize_t got = pread(fd, places, places_size, 0) == (ssize_t)places_size
                      ? pread(fd, reply->names, reply->names_size, (off_t)places_size)
                      : 0;
    size_t usable = runtime_names_check(reply->names, got > 0 ? (size_t)got : 0);
    for (size_t i = 0; i < frames->count; i++)
        frames->items[i].names_at = places[i] < usable ? places[i] : 0;
}

static void check_findings(struct runtime_findings *findings, size_t id) {
    for (struct runtime_claim *claim = findings->claims; claim < findings->claims + RUNTIME_CLAIMS;
         claim++) {
        uint64_t limit = FRAME_RUNTIME_ADDRESS(UINT64_MAX);
        claim->runtime = id;
        if (claim->start > limit || claim->size > limit - claim->start)
            claim->size = 0;
    }
    if (findings->patience > 0 && findings->patience < LEAST_PATIENCE)
        findings->patience = LEAST_PATIENCE;
    if (findings->patience > MOST_PATIENCE)
        findings->patience = MOST_PATIENCE;
    findings->failure[sizeof(findings->failure) - 1] = '\0';
    text_make_printable(findings->failure);
}

/* An escape could spell a control character. */
static json_t *parse_details(char *text) {
    size_t containers = 0;
    for (const char *at = text; (at = strpbrk(at, "[{")); at++)
        containers++;
    if (*text != '{' || containers > MAX_CONTAINERS || strchr(text, '\\'))
        return NULL;
    text_make_printable(text);
    return json_loads(text, 0, NULL);
}

struct runtime_reply *runtime_reply_new(struct runtime_answer *answer, int exchange_fd,
                                        runtime_frames *frames) {
    struct runtime_reply *reply = NEW(struct runtime_reply);
    reply->details = json_object();
    for (size_t id = 0; id < RUNTIME_IDS; id++) {
        reply->findings[id] = answer->findings[id];
        check_findings(&reply->findings[id], id);
        answer->details[id][sizeof(answer->details[id]) - 1] = '\0';
        json_t *details = runtime_table[id]->describe ? parse_details(answer->details[id]) : NULL;
        if (details)
            json_object_set_new(reply->details, runtime_table[id]->metadata_key, details);
    }
    take_names(reply, answer->names_size, exchange_fd, frames);
    return reply;
}

void runtime_reply_free(struct runtime_reply *reply) {
    if (!reply)
        return;
    bytes_held -= reply->names_size;
    json_decref(reply->details);
    free(reply->names);
    free(reply);
}

const char *runtime_reply_names(const struct runtime_reply *reply,
                                const struct runtime_frame *frame) {
    return frame->names_at > 0 && reply->names[frame->names_at] ? reply->names + frame->names_at
                                                                : NULL;
}
