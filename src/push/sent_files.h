/* Which of one target's files have been dealt with, kept in a file with one name on each line.
 *
 * A list, not the time of the last window: after the clock is set back, new windows sort before old
 * ones. The name of a window's metadata stands for the whole window. */
#pragma once

#include "source/directory.h"

struct sent_files;

/* `directory_fd` must outlive the list. */
int sent_files_open(int directory_fd, const char *target, struct sent_files **sent);
void sent_files_free(struct sent_files *sent);

bool sent_files_has(const struct sent_files *sent, struct window_file file);
/* On failure the entry is still kept in memory. */
int sent_files_add(struct sent_files *sent, struct window_file file);
/* Forgets the windows that `folder` no longer has, once there are many. */
int sent_files_trim(struct sent_files *sent, const struct directory *folder);
