/* The [push] section: where `stackctl push` sends windows. */
#pragma once

#define PUSH_DEFAULT_STATE_DIR "/var/lib/stackd-push"

struct push_config {
    char *url;              /* without "/ingest" or a slash at its end; or NULL */
    char *credentials_file; /* or NULL */
    char *state_dir;
};

extern const struct key_type key_type_url; /* char * */
