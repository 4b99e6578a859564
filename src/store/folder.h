/* Creates and opens the folders that windows go in. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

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

/* The same for a file in it. Old ones need it too: systemd resets the group of all in a state
 * directory at each start. */
void folder_share_file(DIR *folder, const char *name, const struct stat *status, gid_t group);

/* Whether `name` is a regular file there. */
bool folder_has_file(DIR *folder, const char *name, struct stat *status);

/* Whether two paths are the same, or lead to the same place. */
bool folder_same(const char *a, const char *b);
