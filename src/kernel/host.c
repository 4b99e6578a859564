#include "kernel/host.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include "util/alloc.h"
#include "util/failpoint.h"
#include "util/file.h"
#include "util/text.h"

enum {
    SMALL_FILE = 4096
};

static struct kernel_version parse_version(const char *text) {
    unsigned parts[3] = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char *end;
        parts[i] = (unsigned)strtoul(text, &end, 10);
        if (*end != '.')
            break;
        text = end + 1;
    }
    return (struct kernel_version){parts[0], parts[1], parts[2]};
}

struct kernel_version kernel_version_of(const struct utsname *names, const char *signature) {
    struct kernel_version release = parse_version(names->release);
    const char *debian = strstr(names->version, "Debian ");
    const char *ubuntu = signature ? strrchr(signature, ' ') : NULL;
    if (!debian && !ubuntu)
        return release;
    struct kernel_version real = parse_version(debian ? debian + strlen("Debian ") : ubuntu + 1);
    return real.major == release.major && real.minor == release.minor ? real : release;
}

struct kernel_version kernel_version_running(void) {
    struct utsname names = {0};
    CLEANUP(freep) char *signature = NULL;
    uname(&names);
    (void)file_read_at(AT_FDCWD, "/proc/version_signature", SMALL_FILE, &signature, NULL);
    return kernel_version_of(&names, signature);
}

static bool is_before(struct kernel_version version, unsigned major, unsigned minor) {
    return version.major < major || (version.major == major && version.minor < minor);
}

/* Hardened usercopy took a spinlock in copy_from_user_nofault from 5.19 on. */
bool kernel_version_freezes(struct kernel_version version) {
    if (is_before(version, 5, 19) || !is_before(version, 6, 4))
        return false;
    bool fixed = version.major == 6 && ((version.minor == 1 && version.patch >= 36) ||
                                        (version.minor == 3 && version.patch >= 10));
    return !fixed;
}

/* 5.19, 6.0 and 6.2 ended without the fix. */
static const char *fixed_release_after(struct kernel_version version) {
    return is_before(version, 6, 2) ? "6.1.36 or a later 6.1, or to 6.3.10 or later"
                                    : "6.3.10 or later";
}

int host_check_kernel(struct kernel_version version, bool allow_unsafe, struct error *error) {
    if (!kernel_version_freezes(version) || allow_unsafe)
        return 0;
    return error_set(error, -EOPNOTSUPP,
                     "Linux %u.%u.%u can freeze the whole host when a sampler reads user memory. "
                     "Upgrade to %s; or, if this kernel has the fix or no hardened usercopy, set "
                     "allow_unsafe_kernel = yes",
                     version.major, version.minor, version.patch, fixed_release_after(version));
}

int host_check_btf(struct error *error) {
    if (failpoint("btf") == 0 && access(HOST_BTF_PATH, R_OK) == 0)
        return 0;
    return error_set(error, -EOPNOTSUPP,
                     "the kernel offers no BTF at " HOST_BTF_PATH
                     ": mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF");
}

static bool has_capability(unsigned capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & 1U << capability % 32;
}

int host_check_privileges(struct error *error) {
    if (has_capability(CAP_SYS_ADMIN) || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return 0;
    return error_set(error, -EPERM,
                     "profiling needs CAP_BPF and CAP_PERFMON: run as root, or start "
                     "stackd.service");
}

int host_explain_load_failure(int code, struct error *error) {
    CLEANUP(freep) char *lockdown = NULL;
    (void)file_read_at(AT_FDCWD, "/sys/kernel/security/lockdown", SMALL_FILE, &lockdown, NULL);
    if (lockdown && strstr(lockdown, "[confidentiality]"))
        return error_set(error, code,
                         "kernel lockdown forbids tracing programs: boot with lockdown=integrity");
    return error_set(error, code, "cannot load the BPF programs: %s%s", strerror(-code),
                     code == -EPERM ? "; a container, seccomp filter or security module forbids it"
                                    : "");
}

long host_read_number(const char *path, long fallback) {
    CLEANUP(freep) char *text = NULL;
    if (file_read_at(AT_FDCWD, path, SMALL_FILE, &text, NULL) < 0)
        return fallback;
    char *end;
    long number = strtol(text, &end, 10);
    return end == text ? fallback : number;
}
