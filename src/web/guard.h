/* Decides who is answered at all: checks the Host header, the requesting site and the token. */
#pragma once

#include "web/request.h"

struct guard;

/* Reads the token, if one is configured. `config` must outlive the guard. */
int guard_new(const struct web_config *config, struct guard **guard, struct error *error);
void guard_free(struct guard *guard);

/* Returns 0, or fails the request with a status. */
unsigned guard_check(const struct guard *guard, struct request *request);
