/* Packets, with descriptors, between the daemon and a worker. */
#pragma once

#include <stddef.h>

#define WORKER_SOCKET 3
#define PACKET_MAX_FDS 12

/* Never waits, and never raises SIGPIPE. */
int packet_send(int socket, const void *packet, size_t size, const int *fds, size_t fd_count);
/* Waits for a packet of exactly `size` bytes. Returns the number of descriptors with it. */
int packet_receive(int socket, void *packet, size_t size, int fds[PACKET_MAX_FDS]);
