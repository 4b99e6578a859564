/* Any file either loads into a config that can be scheduled, or is refused by its name. */
#include <assert.h>
#include <sys/mman.h>

#include "config/schedule.h"
#include "util/file.h"
#include "util/text.h"

#define SOME_TIME UINT64_C(1798187412345678)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(closep) int fd = memfd_create("config", 0);
    CLEANUP(freep) char *path = xasprintf("/proc/self/fd/%d", fd);
    if (file_write_all(fd, data, size) < 0)
        abort();

    CLEANUP(config_freep) struct config *config = NULL;
    struct error error = {""};
    if (config_load(path, &config, &error) < 0) {
        assert(!config && text_after(error.text, path));
        return 0;
    }

    assert(config->output_dir[0] == '/');
    VECTOR_FOREACH (target, &config->targets) {
        assert(config_name_is_valid(target->name) && target_config_equal(target, target));
        assert(target->profiles && target->frequency && target->duration <= target->interval);
        assert(schedule_phase_at(target, SOME_TIME).end > SOME_TIME);
    }
    return 0;
}
