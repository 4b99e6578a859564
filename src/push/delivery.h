/* Sends one window, as one profile for each of its kinds, or several for a large one. */
#pragma once

#include "push/outbox.h"
#include "push/pyroscope.h"

struct delivery {
    struct pyroscope *server;
    struct sent_files *sent_files;
    const char *target;
    const char *folder;
    struct pending_window *window;

    size_t sent;    /* profiles */
    size_t skipped; /* refused for good, damaged or gone; each is logged */
    bool is_gone;   /* and so not in the list: it is to be sent if its folder comes back */
};

/* Sends what the list does not have, and enters it there. Leaves out the window's refused kinds,
 * and fails with -EBUSY when it adds one to them. Fails with -EAGAIN if the server should be tried
 * later, and with another code if the files should. */
int delivery_run(struct delivery *delivery, struct error *error);
