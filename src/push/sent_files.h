/* Which of one target's files have been dealt with, kept in a file with one name on each line.
 *
 * A list, not the time of the last window: after the clock is set back, new windows sort before old
 * ones. The name of a window's metadata stands for the whole window. Until all of a profile that
 * is sent in parts is dealt with, "2:NAME" stands for its second part. A profile goes by its plain
 * name, so compressing it does not make it new. */
#pragma once

#include "source/directory.h"

struct sent_files;

/* `directory_fd` must outlive the list. */
int sent_files_open(int directory_fd, const char *target, struct sent_files **sent);
void sent_files_free(struct sent_files *sent);

bool sent_files_has(const struct sent_files *sent, struct window_file file);
bool sent_files_has_part(const struct sent_files *sent, struct window_file file, unsigned part);
/* On failure the entry is still kept in memory. Parts count from 1, and are added in order. */
int sent_files_add(struct sent_files *sent, struct window_file file);
int sent_files_add_part(struct sent_files *sent, struct window_file file, unsigned part);
/* Forgets the windows that `folder` no longer has, once there are many. */
int sent_files_trim(struct sent_files *sent, const struct directory *folder);
