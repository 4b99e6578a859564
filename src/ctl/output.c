#include "ctl/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/json_value.h"
#include "util/text.h"

static int write_error(struct error *error, const char *path) {
    int code = negative_errno();
    return error_set(error, code, "cannot write %s: %s", path ? path : "to standard output",
                     strerror(-code));
}

/* With the mode that the file has, or would have if it were simply created. */
static FILE *open_temporary(struct output *output, const struct stat *existing) {
    int directory_length = (int)(basename(output->path) - output->path);
    CLEANUP(freep) char *path = xasprintf("%.*s.stackctl-XXXXXX", directory_length, output->path);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    output->temporary_path = TAKE(path);
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, existing ? existing->st_mode & ACCESSPERMS : DEFFILEMODE & ~mask);
    return fdopen(fd, "w");
}

int output_open(struct output *output, const char *path, struct error *error) {
    *output = (struct output){0};
    if (!path || text_equal(path, "-") || text_equal(path, "/dev/stdout")) {
        output->stream = stdout;
        return 0;
    }

    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && access(path, W_OK) < 0)
        return write_error(error, path);
    /* A symbolic link stays, and the file that it points to is replaced. */
    output->path = exists ? realpath(path, NULL) : NULL;
    bool direct = exists && (!S_ISREG(status.st_mode) || !output->path);
    if (!output->path)
        output->path = xstrdup(path);
    output->stream = direct ? fopen(path, "we") : open_temporary(output, exists ? &status : NULL);
    return output->stream ? 0 : write_error(error, path);
}

int output_commit(struct output *output, struct error *error) {
    bool failed = fflush(output->stream) != 0 || ferror(output->stream);
    if (!failed && output->stream != stdout)
        failed = fclose(TAKE(output->stream)) != 0;
    if (failed || (output->temporary_path && rename(output->temporary_path, output->path) < 0))
        return write_error(error, output->path);
    free(TAKE(output->temporary_path));
    return 0;
}

void output_discard(struct output *output) {
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary_path)
        unlink(output->temporary_path);
    free(output->temporary_path);
    free(output->path);
    *output = (struct output){0};
}

bool output_has_extension(const char *path, const char *extension) {
    size_t length = path ? strlen(path) : 0;
    return path && length >= strlen(extension) &&
           strcasecmp(path + length - strlen(extension), extension) == 0;
}

void output_json(FILE *stream, json_t *document) {
    json_dumpf(document, stream, JSON_INDENT(2) | JSON_WEIGHT_FLAGS);
    fputc('\n', stream);
    json_decref(document);
}
