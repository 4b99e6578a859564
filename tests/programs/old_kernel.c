/* Preload this to make the kernel pass for the one that Debian 12 first shipped. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *names) {
    long result = syscall(SYS_uname, names);
    strcpy(names->release, "6.1.0-9-amd64");
    strcpy(names->version, "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)");
    return (int)result;
}
