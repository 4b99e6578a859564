#include "control/access.h"

#include <grp.h>
#include <string.h>
#include <sys/socket.h>

#include "util/log.h"
#include "util/vector.h"

enum {
    GROUP_ENTRY_BYTES = 1 << 20
};

typedef VECTOR(gid_t) gid_list;

static void look_up(const char *name, gid_t *group) {
    CLEANUP(freep) char *buffer = xreallocarray(NULL, GROUP_ENTRY_BYTES, 1);
    struct group entry;
    struct group *found = NULL;
    int code = getgrnam_r(name, &entry, buffer, GROUP_ENTRY_BYTES, &found);
    if (code == 0)
        *group = found ? found->gr_gid : NO_GROUP;
    else if (*group != NO_GROUP)
        log_warning("cannot look up the group %s, so it stays %u: %s", name, *group,
                    strerror(code));
}

void control_groups_look_up(struct control_groups *groups) {
    if (geteuid() == 0)
        look_up("stackd", &groups->admin);
    else
        groups->admin = getegid();
    look_up("stackd-view", &groups->view_only);
    look_up("stackd-files", &groups->files_only);
}

static int read_peer_groups(int fd, gid_list *list) {
    socklen_t size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0)
        return 0;
    VECTOR_RESERVE(list, size / sizeof(gid_t) + 1);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, list->items, &size) < 0)
        return negative_errno();
    list->count = size / sizeof(gid_t);
    return 0;
}

static bool includes(const gid_list *list, gid_t group) {
    VECTOR_FOREACH (member, list)
        if (*member == group)
            return group != NO_GROUP;
    return false;
}

static enum control_rights rights_by_groups(const struct control_groups *groups,
                                            const gid_list *list) {
    if (includes(list, groups->files_only))
        return RIGHTS_NONE;
    if (includes(list, groups->admin))
        return includes(list, groups->view_only) ? RIGHTS_RECORD : RIGHTS_ALL;
    return includes(list, groups->reader) ? RIGHTS_READ : RIGHTS_NONE;
}

enum control_rights control_rights_of(const struct control_groups *groups, int client_fd) {
    struct ucred client;
    socklen_t size = sizeof(client);
    if (getsockopt(client_fd, SOL_SOCKET, SO_PEERCRED, &client, &size) < 0)
        return RIGHTS_NONE;
    if (client.uid == 0 || client.uid == geteuid())
        return RIGHTS_ALL;

    gid_list list = {0};
    int r = read_peer_groups(client_fd, &list);
    VECTOR_PUSH(&list, client.gid);
    enum control_rights rights = r < 0 ? RIGHTS_NONE : rights_by_groups(groups, &list);
    VECTOR_CLEAR(&list);
    return rights;
}
