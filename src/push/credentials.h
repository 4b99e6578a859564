/* The file that credentials_file under [push] names. */
#pragma once

#include "util/error.h"

/* Each may be NULL. */
struct credentials {
    char *user;
    char *password;
    char *token;
    char *tenant;
};

/* Fills zeroed credentials, which the caller clears even on failure. No error quotes the file. */
int credentials_read(const char *path, struct credentials *credentials, struct error *error);
void credentials_clear(struct credentials *credentials);
