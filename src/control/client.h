/* Asking the daemon over its control socket.
 *
 * A connection carries one request, a JSON object on one line such as {"command": "status"}, and
 * then one reply: an object, which has only "error" if the request failed. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "util/error.h"

#define CONTROL_TIMEOUT (UINT64_C(60) * 1000000)

/* Takes `request`, and blocks for at most `timeout` without hearing from the daemon. Fails with
 * -EREMOTE if the daemon refused, and with -ENOTCONN if there is none. */
int control_call(const char *path, json_t *request, uint64_t timeout, json_t **reply,
                 struct error *error);
/* The same, but gives up with -ECANCELED once `cancel_fd` is readable. */
int control_call_unless(int cancel_fd, const char *path, json_t *request, uint64_t timeout,
                        json_t **reply, struct error *error);
