#include "ctl/output.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/json_value.h"
#include "util/text.h"

static int write_error(struct error *error, const char *path) {
    int code = negative_errno();
    return error_set(error, code, "cannot write %s: %s", path ? path : "to standard output",
                     strerror(-code));
}

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGXFSZ};
/* The open output's temporary file, and the process that made it: a fork inherits the handler. */
static const char *_Atomic unfinished_path;
static _Atomic pid_t unfinished_owner;

static void on_fatal_signal(int number) {
    const char *path = unfinished_path;
    if (path && getpid() == unfinished_owner)
        unlink(path);
    raise(number);
    _exit(128 + number); /* a container's first process survives its own signal */
}

/* Like mkostemp, but a signal that ends the process removes the file. One that is ignored, as under
 * nohup, stays so. */
static int create_unfinished(char *path) {
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    struct sigaction action = {.sa_handler = on_fatal_signal,
                               .sa_flags = SA_RESETHAND | SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        struct sigaction old;
        if (sigaction(fatal_signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &action, NULL);
    }
    int fd = mkostemp(path, O_CLOEXEC);
    unfinished_owner = getpid();
    unfinished_path = fd < 0 ? NULL : path;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return fd;
}

static void forget_temporary(struct output *output) {
    unfinished_path = NULL;
    free(TAKE(output->temporary_path));
}

/* With the mode that the file has, or would have if it were simply created. */
static FILE *open_temporary(struct output *output, const struct stat *existing) {
    int directory_length = (int)(basename(output->path) - output->path);
    CLEANUP(freep) char *path = xasprintf("%.*s.stackctl-XXXXXX", directory_length, output->path);
    int fd = create_unfinished(path);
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
    forget_temporary(output);
    return 0;
}

void output_discard(struct output *output) {
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary_path)
        unlink(output->temporary_path);
    forget_temporary(output);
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
