/* Saves a thread of a live process. It is stopped meanwhile, by ptrace. */
#pragma once

#include "saved_thread.h"

/* `thread` must be empty. */
int save_thread(pid_t tid, struct saved_thread *thread, struct error *error);
