/* A stall in three sentences at most: who waited, who ended that, and what it did meanwhile. */
#pragma once

#include "explain/wording.h"

void stall_text_say(struct wording wording, const struct chain *chain,
                    const struct episode *episode);
