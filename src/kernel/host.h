/* Whether this host's kernel can be sampled, and safely. */
#pragma once

#include <stdbool.h>
#include <sys/utsname.h>

#include "util/error.h"

#define HOST_BTF_PATH "/sys/kernel/btf/vmlinux"

struct kernel_version {
    unsigned major, minor, patch;
};

/* The upstream version, which distributions hide in different places. `signature` is Ubuntu's
 * /proc/version_signature, or NULL. */
struct kernel_version kernel_version_of(const struct utsname *names, const char *signature);
struct kernel_version kernel_version_running(void);

/* Whether reading user memory from the sampling interrupt can deadlock this version. */
bool kernel_version_freezes(struct kernel_version version);

/* Each fails with the cause and the remedy. The first knows only of bugs: whether a kernel has what
 * it takes is found by trying, so that a vendor's backports count. */
int host_check_kernel(struct kernel_version version, bool allow_unsafe, struct error *error);
int host_check_btf(struct error *error);
int host_check_privileges(struct error *error);
/* Adds what is known of this host to the error of a refused BPF load. */
int host_explain_load_failure(int code, struct error *error);

/* Returns the number in a file such as a sysctl's, or `fallback`. */
long host_read_number(const char *path, long fallback);
