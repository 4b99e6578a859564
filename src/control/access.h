/* Who may ask what of the daemon, by the credentials of their connection. */
#pragma once

#include <sys/types.h>

/* Each includes those before it. */
enum control_rights {
    RIGHTS_NONE,
    RIGHTS_READ,
    RIGHTS_RECORD,
    RIGHTS_ALL,
};

#define NO_GROUP ((gid_t)-1)

/* The network services are in the admin group to read profiles. The last two groups, which a
 * process cannot leave, take back the rights over the daemon that come with it. */
struct control_groups {
    gid_t admin;
    gid_t reader;
    gid_t view_only;  /* at most RIGHTS_RECORD */
    gid_t files_only; /* no rights */
};

#define CONTROL_NO_GROUPS ((struct control_groups){NO_GROUP, NO_GROUP, NO_GROUP, NO_GROUP})

/* Finds all but `reader` by name. One whose look-up fails stays as it is. Blocks. */
void control_groups_look_up(struct control_groups *groups);

enum control_rights control_rights_of(const struct control_groups *groups, int client_fd);
