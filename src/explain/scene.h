/* The contrasts for one episode: the subject's, and when asked for, those of the host's other
 * targets, whose folders lie beside the subject's. */
#pragma once

#include "explain/contrast.h"

struct scene {
    const struct subject *subject;
    struct contrast_times times;
    struct contrast *own;
    bool has_looked_around;
    VECTOR(struct contrast *) neighbours;
};

void scene_init(struct scene *scene, const struct subject *subject, struct vocabulary *vocabulary,
                struct contrast_times times);
void scene_clear(struct scene *scene);

/* Fills in the neighbours, unless that is done. */
void scene_look_around(struct scene *scene);
/* The contrast of the target that the thread belongs to, trying `likely` first; or NULL. */
const struct contrast *scene_find_thread(struct scene *scene, const struct contrast *likely,
                                         const struct activity *thread);
