#include "control/listener.h"

#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "control/address.h"
#include "util/alloc.h"

static int open_socket(void) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd < 0 ? negative_errno() : fd;
}

static void remove_if_abandoned(const struct sockaddr_un *address) {
    struct stat status;
    CLEANUP(closep) int probe = open_socket();
    if (probe >= 0 && lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 &&
        errno == ECONNREFUSED)
        unlink(address->sun_path);
}

static gid_t find_admin_group(void) {
    if (geteuid() != 0)
        return getegid();
    const struct group *group = getgrnam("stackd");
    return group ? group->gr_gid : NO_GROUP;
}

/* A file has one group. With two, anyone may connect and is then told whether they may stay. */
void listener_set_readers(struct listener *listener, gid_t reader_group) {
    listener->reader_group = reader_group;
    bool two_groups =
        listener->reader_group != NO_GROUP && listener->reader_group != listener->admin_group;
    bool has_group =
        listener->admin_group != NO_GROUP && lchown(listener->path, -1, listener->admin_group) == 0;
    chmod(listener->path, two_groups ? 0666 : has_group ? 0660 : 0600);
}

int listener_open(struct listener *listener, const char *path, gid_t reader_group,
                  struct error *error) {
    CLEANUP(freep) char *directory = xstrdup(path);
    (void)mkdir(dirname(directory), 0755);
    struct sockaddr_un address = control_address(path);
    remove_if_abandoned(&address);

    CLEANUP(closep) int fd = open_socket();
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return error_set(error, negative_errno(), "cannot listen on %s: %s", path,
                         errno == EADDRINUSE ? "another stackd does, or a file is in the way"
                                             : strerror(errno));
    *listener = (struct listener){take_fd(&fd), xstrdup(path), find_admin_group()};
    listener_set_readers(listener, reader_group);
    return 0;
}

void listener_close(struct listener *listener) {
    if (!listener->path)
        return;
    unlink(listener->path);
    closep(&listener->fd);
    free(TAKE(listener->path));
}

static bool is_in_group(int client_fd, const struct ucred *client, gid_t group) {
    if (group == NO_GROUP || client->gid == group)
        return group != NO_GROUP;
    socklen_t size = NGROUPS_MAX * sizeof(gid_t);
    CLEANUP(freep) gid_t *groups = xreallocarray(NULL, size, 1);
    if (getsockopt(client_fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return false;
    for (size_t i = 0; i < size / sizeof(gid_t); i++)
        if (groups[i] == group)
            return true;
    return false;
}

enum control_rights listener_rights_of(const struct listener *listener, int client_fd) {
    struct ucred client;
    socklen_t size = sizeof(client);
    if (getsockopt(client_fd, SOL_SOCKET, SO_PEERCRED, &client, &size) < 0)
        return RIGHTS_NONE;
    if (client.uid == 0 || client.uid == geteuid() ||
        is_in_group(client_fd, &client, listener->admin_group))
        return RIGHTS_ALL;
    return is_in_group(client_fd, &client, listener->reader_group) ? RIGHTS_READ : RIGHTS_NONE;
}
