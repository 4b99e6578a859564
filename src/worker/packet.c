#include "worker/packet.h"

#include <string.h>
#include <sys/socket.h>

#include "util/base.h"

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(PACKET_MAX_FDS * sizeof(int))];
};

int packet_send(int socket, const void *packet, size_t size, const int *fds, size_t fd_count) {
    union control control = {.space = {0}};
    struct iovec body = {(void *)packet, size};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (fd_count > 0) {
        control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), fds, fd_count * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? negative_errno() : 0;
}

int packet_receive(int socket, void *packet, size_t size, int fds[PACKET_MAX_FDS]) {
    union control control;
    struct iovec body = {packet, size};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, 0)) != (ssize_t)size)
        return -EPIPE;
    if (!CMSG_FIRSTHDR(&message))
        return 0;
    size_t bytes = control.header.cmsg_len - CMSG_LEN(0);
    memcpy(fds, control.space + CMSG_LEN(0), bytes);
    return (int)(bytes / sizeof(int));
}
