/* Preload this to make the kernel pass for the one that Debian 12 first shipped, or for the
 * upstream release in OLD_KERNEL_RELEASE. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *names) {
    long result = syscall(SYS_uname, names);
    const char *release = getenv("OLD_KERNEL_RELEASE");
    snprintf(names->release, sizeof(names->release), "%s", release ? release : "6.1.0-9-amd64");
    snprintf(names->version, sizeof(names->version), "#1 SMP PREEMPT_DYNAMIC%s",
             release ? "" : " Debian 6.1.27-1 (2023-05-08)");
    return (int)result;
}
