/* Sends one window, as one profile for each of its kinds. */
#pragma once

#include "push/pyroscope.h"
#include "push/sent_files.h"

struct delivery {
    struct pyroscope *server;
    struct sent_files *sent_files;
    const char *target;
    const char *folder;
    struct window_stem stem;

    size_t sent;    /* profiles */
    size_t skipped; /* refused for good, damaged or gone; each is logged */
    bool is_gone;   /* and so not in the list: it is to be sent if its folder comes back */
};

/* Sends what the list does not have, and enters it there. Fails with -EAGAIN if the server should
 * be tried later, and with another code if the files should. */
int delivery_run(struct delivery *delivery, struct error *error);
