/* A worker's answer, once the daemon has checked it. Nothing that a worker says is trusted. */
#pragma once

#include "runtime/protocol.h"

/* The names of all processes in one drain. Past that, each still gets its small share. */
#define RUNTIME_REPLIES_BYTES (16 << 20)
#define RUNTIME_REPLY_ASSURED_BYTES (64 << 10)

typedef VECTOR(struct runtime_frame) runtime_frames;

struct runtime_reply {
    struct runtime_findings findings[RUNTIME_IDS];
    json_t *details; /* by each runtime's metadata_key */
    char *names;     /* the text of names.h */
    size_t names_size;
};

/* Takes in an answer and its file, and sets each frame's `names_at`. What breaks a limit is left
 * out. */
struct runtime_reply *runtime_reply_new(struct runtime_answer *answer, int exchange_fd,
                                        runtime_frames *frames);
void runtime_reply_free(struct runtime_reply *reply);
DEFINE_CLEANUP(struct runtime_reply, runtime_reply_free)

/* The first name of the frame's list, or NULL. */
const char *runtime_reply_names(const struct runtime_reply *reply,
                                const struct runtime_frame *frame);
