/* Messages for the operator: to the journal under systemd, else to stderr. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <syslog.h>

#include "util/base.h"

void log_set_verbose(bool verbose);

/* `target` may be NULL. Control bytes in the message are shown as '?'. */
void log_message(int priority, const char *target, const char *format, ...) PRINTF(3, 4);

#define log_error(...) log_message(LOG_ERR, NULL, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, NULL, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, NULL, __VA_ARGS__)
#define log_debug(...) log_message(LOG_DEBUG, NULL, __VA_ARGS__)
