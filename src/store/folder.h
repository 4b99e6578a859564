/* Creates and opens the folders that windows go in. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

/* Each returns a descriptor or a negative errno, and leaves the mode of an existing folder alone.
 */

/* Creates the folder and its parents if need be. The operator chose `path`, so links are followed.
 */
int folder_create_path(const char *path);
/* Neither follows a link: whoever can write to the parent could have planted it. */
int folder_open(int parent_fd, const char *name);
int folder_create(int parent_fd, const char *name);

/* Starts reading the entries. `fd` stays the caller's. */
int folder_list(int fd, DIR **entries);

/* Hands a folder to `group`, if it is ours and not readable by everyone already. */
int folder_share(int fd, gid_t group);

/* Whether two paths are the same, or lead to the same place. */
bool folder_same(const char *a, const char *b);
