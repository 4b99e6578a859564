/* Reads only control_socket, and passes over all that would make config_load fail. */
#include <strings.h>

#include "config/drop_ins.h"
#include "config/ini_file.h"
#include "config/keys.h"

static int take_socket(void *config, unsigned line UNUSED, const char *name, const char *rest,
                       struct error *error) {
    CLEANUP(string_list_clear) string_list values = {0};
    const struct key *key = key_find(SECTION_STACKD, "control_socket");
    if (strcasecmp(name, key->name) == 0 &&
        syntax_split(rest, key->type->syntax, &values, error) == 0)
        (void)key_apply(key, &values, config, error);
    return 0;
}

char *config_find_socket(const char *path) {
    static const struct ini_file_handler handler = {.setting = take_socket};
    CLEANUP(string_list_clear) string_list drop_ins = {0};
    CLEANUP(config_freep) struct config *config = config_new();
    CLEANUP(freep) char *usual = xstrdup(config->control_socket);
    struct error error;
    (void)ini_file_read(path, &handler, config, &error);
    (void)drop_ins_list(path, &drop_ins, &error);
    VECTOR_FOREACH (drop_in, &drop_ins)
        (void)ini_file_read(*drop_in, &handler, config, &error);
    return config->control_socket ? TAKE(config->control_socket) : TAKE(usual);
}
