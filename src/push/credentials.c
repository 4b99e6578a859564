#include "push/credentials.h"

#include <ctype.h>
#include <strings.h>

#include "config/ini_file.h"
#include "config/syntax.h"
#include "util/text.h"

struct reader {
    struct credentials *credentials;
    const char *complaint;
};

static char **find_field(struct credentials *credentials, const char *key) {
    const struct {
        const char *key;
        char **field;
    } fields[] = {
        {"user", &credentials->user},         {"username", &credentials->user},
        {"password", &credentials->password}, {"token", &credentials->token},
        {"tenant", &credentials->tenant},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcasecmp(key, fields[i].key) == 0)
            return fields[i].field;
    return NULL;
}

static int on_setting(void *data, unsigned line UNUSED, const char *key, const char *rest,
                      struct error *error) {
    struct reader *reader = data;
    char **field = find_field(reader->credentials, key);
    if (!field)
        return error_set(error, -EINVAL, "unknown key");
    CLEANUP(string_list_clear) string_list values = {0};
    if (*field || syntax_split(rest, SYNTAX_TEXT, &values, error) < 0 || values.count != 1) {
        reader->complaint = *field ? "an earlier line has this key too; keep one of the two"
                                   : "the value is missing or unclear; put it in quotes";
        return error_set(error, -EINVAL, "bad value");
    }
    *field = TAKE(values.items[0]);
    return 0;
}

int credentials_read(const char *path, struct credentials *credentials, struct error *error) {
    static const struct ini_file_handler handler = {.setting = on_setting};
    struct reader reader = {credentials, "expected user, password, token or tenant = VALUE"};
    struct error cause;
    if (ini_file_read(path, &handler, &reader, &cause) < 0) {
        /* What follows "FILE:LINE" may quote a secret. */
        const char *place = text_after(cause.text, path);
        if (place && place[0] == ':' && isdigit((unsigned char)place[1]))
            return error_set(error, -EINVAL, "%s:%lu: %s", path, strtoul(place + 1, NULL, 10),
                             reader.complaint);
        return error_set(error, -EINVAL, "credentials_file: %s", cause.text);
    }
    if (!credentials->user != !credentials->password || (credentials->user && credentials->token))
        return error_set(error, -EINVAL, "%s: give a user and a password, or else a token", path);
    if (!credentials->user && !credentials->token && !credentials->tenant)
        return error_set(error, -EINVAL, "%s has no user, token or tenant", path);
    return 0;
}

void credentials_clear(struct credentials *credentials) {
    free(credentials->user);
    free(credentials->password);
    free(credentials->token);
    free(credentials->tenant);
    *credentials = (struct credentials){0};
}
