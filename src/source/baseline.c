#include "source/baseline.h"

#include <math.h>

struct builds {
    const json_t *ours;
    const json_t *theirs;
};

/* An address means the same on both sides only if the build is known to be the same. */
static char *module_if_rebuilt(void *data, const char *name) {
    const struct builds *builds = data;
    size_t length = frame_module_length(name);
    if (length == 0)
        return NULL;
    const json_t *ours = json_object_getn(builds->ours, name, length);
    const json_t *theirs = json_object_getn(builds->theirs, name, length);
    if (json_is_string(ours) && json_equal(ours, theirs))
        return NULL;
    return xasprintf("[%.*s]", (int)length, name);
}

static char *scale(const struct dataset *dataset, struct dataset *base, bool normalize) {
    double total = profile_total(base->profile);
    double factor;
    if (normalize && total > 0)
        factor = profile_total(dataset->profile) / total;
    else if (dataset->type && dataset->type->is_level)
        return xstrdup("not scaled");
    else if (dataset->has_untimed || base->has_untimed || !dataset->duration || !base->duration)
        return xstrdup("not scaled (--normalize gives it the same total)");
    else
        factor = (double)dataset->duration / (double)base->duration;

    profile_scale(base->profile, factor);
    const char *measure = normalize ? "total" : "length of time";
    return fabs(factor - 1) < 0.0005 ? xasprintf("the same %s", measure)
                                     : xasprintf("scaled by %.4g to the same %s", factor, measure);
}

int baseline_align(struct dataset *dataset, struct dataset *base, bool normalize, char **how,
                   struct error *error) {
    /* Shares can be compared whatever they are shares of. */
    if (normalize)
        base->unit = dataset->unit;
    struct error cause;
    int r = dataset_reconcile(dataset, base, &cause);
    if (r < 0)
        return error_set(error, r, "cannot compare with the baseline: %s%s", cause.text,
                         dataset->unit.kind != base->unit.kind &&
                                 (!base->type || !dataset->type || base->type == dataset->type)
                             ? "; --normalize compares shares"
                             : "");

    struct builds builds = {dataset->builds, base->builds};
    dataset_rename_frames(dataset, module_if_rebuilt, &builds);
    dataset_rename_frames(base, module_if_rebuilt, &builds);
    *how = scale(dataset, base, normalize);
    return 0;
}
