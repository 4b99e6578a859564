/* The states in which a thread waits, as the last frame of an off-CPU stack gives them. */
#pragma once

enum wait_state {
    WAIT_SLEEP,
    WAIT_UNINTERRUPTIBLE,
    WAIT_STOPPED,
    WAIT_RUNQUEUE,
    WAIT_STATE_COUNT,
};

/* Without the frame's brackets. */
extern const char *const wait_state_names[WAIT_STATE_COUNT];

/* WAIT_STATE_COUNT for a frame that is no state. */
enum wait_state wait_state_of_frame(const char *frame);
