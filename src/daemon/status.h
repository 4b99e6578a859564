/* The answer to `stackctl status`. stackctl(1) describes its JSON. */
#pragma once

#include "daemon/daemon.h"

void status_reply(struct daemon *daemon, struct control_request *request);
