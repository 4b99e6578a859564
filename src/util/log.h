/* Messages for the operator: to the journal under systemd, else to stderr. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <syslog.h>

#include "util/base.h"

void log_set_verbose(bool verbose);

#define LOG_BURST 50

/* `target` may be NULL; the journal has it as STACKD_TARGET. Control bytes are shown as '?'.
 * Except for debugging, each call site says at most LOG_BURST things a minute about one target. */
void log_message(int priority, const char *target, const char *format, ...) PRINTF(3, 4);

/* Says how many messages have been held back. Also runs at exit. */
void log_flush(void);

#define log_error(...) log_message(LOG_ERR, NULL, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, NULL, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, NULL, __VA_ARGS__)
#define log_debug(...) log_message(LOG_DEBUG, NULL, __VA_ARGS__)
