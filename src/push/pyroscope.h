/* Requests to Pyroscope's /ingest, and what its answers mean. */
#pragma once

#include <jansson.h>

#include "config/push.h"
#include "formats/input.h"
#include "profile/selection.h"

struct pyroscope;

/* Fails with -EINVAL if the configuration is at fault. */
int pyroscope_new(const struct push_config *config, struct pyroscope **pyroscope,
                  struct error *error);
void pyroscope_free(struct pyroscope *pyroscope);

/* "mysql{target=mysql,host=db1,env=prod}", from a window's metadata. The caller frees it. */
char *pyroscope_series(json_t *metadata);

/* Posts one profile.proto. Fails with -EAGAIN if a later try may succeed, and with -EREMOTE if the
 * server will never take this one. */
int pyroscope_send(struct pyroscope *pyroscope, const char *series, struct time_range time,
                   struct span body, struct error *error);
/* How long the last answer asked to be left alone, in microseconds; or 0. */
uint64_t pyroscope_retry_after(const struct pyroscope *pyroscope);
