#include "render/graphviz.h"

#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

int graphviz_render(int graph_fd, const char *format, int output_fd, struct error *error) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, graph_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    char *arguments[] = {"dot", "-T", (char *)format, NULL};
    pid_t pid;
    int failure = posix_spawnp(&pid, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        return error_set(error, -failure,
                         "cannot run dot: %s. Install Graphviz, or write a .dot file instead",
                         strerror(failure));

    int status;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return error_set(error, negative_errno(), "cannot wait for dot: %m");
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 0)
        return error_set(error, -EIO,
                         "dot failed. Try fewer --nodes, or write a .dot file instead");
    return 0;
}
