#include "profile/wait_state.h"

#include "profile/frame.h"
#include "util/text.h"

const char *const wait_state_names[WAIT_STATE_COUNT] = {
    [WAIT_SLEEP] = "sleep",
    [WAIT_UNINTERRUPTIBLE] = "uninterruptible",
    [WAIT_STOPPED] = "stopped",
    [WAIT_RUNQUEUE] = "runqueue",
};

enum wait_state wait_state_of_frame(const char *frame) {
    static const char *const frames[WAIT_STATE_COUNT] = {
        [WAIT_SLEEP] = FRAME_SLEEP,
        [WAIT_UNINTERRUPTIBLE] = FRAME_UNINTERRUPTIBLE,
        [WAIT_STOPPED] = FRAME_STOPPED,
        [WAIT_RUNQUEUE] = FRAME_RUNQUEUE,
    };
    enum wait_state state = 0;
    while (state < WAIT_STATE_COUNT && !text_equal(frame, frames[state]))
        state++;
    return state;
}
