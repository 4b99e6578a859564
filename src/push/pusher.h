/* The loop of `stackctl push`. The output directory is its queue. */
#pragma once

#include "config/config.h"

struct pusher;

/* `config` must outlive the pusher. Fails with -EINVAL if the configuration is at fault. */
int pusher_new(const struct config *config, struct pusher **pusher, struct error *error);
void pusher_free(struct pusher *pusher);
DEFINE_CLEANUP(struct pusher, pusher_free)

/* Sends windows as they appear, until it is asked to stop. */
void pusher_follow(struct pusher *pusher);
/* Sends what is there, without a second try. Returns whether all of it was taken. */
bool pusher_drain(struct pusher *pusher);
