#include "control/listener.h"

#include <libgen.h>
#include <stdbool.h>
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

int listener_open(const char *path, struct error *error) {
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
    return take_fd(&fd);
}

/* A file has one group. With two, anyone may connect and is then told whether they may stay. */
void listener_share(const char *path, const struct control_groups *groups) {
    bool two_groups = groups->reader != NO_GROUP && groups->reader != groups->admin;
    bool has_group = groups->admin != NO_GROUP && lchown(path, -1, groups->admin) == 0;
    chmod(path, two_groups ? 0666 : has_group ? 0660 : 0600);
}
