/* Requests to Pyroscope's /ingest, and what its answers mean. */
#pragma once

#include <jansson.h>

#include "config/push.h"
#include "profile/selection.h"
#include "util/error.h"

struct pyroscope;

/* Fails with -EINVAL if the configuration is at fault. */
int pyroscope_new(const struct push_config *config, struct pyroscope **pyroscope,
                  struct error *error);
void pyroscope_free(struct pyroscope *pyroscope);

/* "mysql{target=mysql,host=db1,env=prod}", from a window's metadata. The caller frees it. */
char *pyroscope_series(struct pyroscope *pyroscope, json_t *metadata);

/* Posts one profile that has at most `bytes` before compression, at a pace that stays under
 * the server's default rate. Fails with -EAGAIN if the server is of no use for now, with -EBUSY if
 * it may take others now and this one later, and with -EREMOTE if it will never take this one. */
int pyroscope_send(struct pyroscope *pyroscope, const char *series,
                   const struct selection *selection, size_t bytes, struct error *error);
/* How long the last answer asked to be left alone, in microseconds; or 0. */
uint64_t pyroscope_retry_after(const struct pyroscope *pyroscope);
