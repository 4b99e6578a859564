#include "store/policy.h"

#include "config/active.h"
#include "util/text.h"

void policy_init(struct policy *policy, const struct config *config) {
    *policy = (struct policy){
        .group = config->output_group,
        .max_disk = config->max_disk,
        .keep_free = config->keep_free,
        .default_retention = config->default_retention,
    };
    snprintf(policy->path, sizeof(policy->path), "%s", config->output_dir);

    for (size_t i = 0; i < config->targets.count && i < CONFIG_MAX_TARGETS; i++) {
        const struct target_config *from = &config->targets.items[i];
        struct target_policy *target = &policy->targets[policy->target_count++];
        snprintf(target->name, sizeof(target->name), "%s", from->name);
        target->compress = from->compress;
        target->interval = from->interval;
        target->retention = from->retention;
        target->active_share = from->active ? active_hours_share(from->active) : 1;
    }
}

const struct target_policy *policy_find(const struct policy *policy, const char *name) {
    for (size_t i = 0; i < policy->target_count; i++)
        if (text_equal(policy->targets[i].name, name))
            return &policy->targets[i];
    return NULL;
}
