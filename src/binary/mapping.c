#include "binary/mapping.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "util/base.h"

/* The handler may take this lock: it runs for a read of a mapping, and no holder reads one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, mapping) mappings;
static struct sigaction usual_action;

static bool replace_with_zeros(uintptr_t address) {
    bool replaced = false;
    pthread_mutex_lock(&lock);
    struct mapping *mapping;
    LIST_FOREACH (mapping, &mappings, link)
        if (address - (uintptr_t)mapping->bytes < mapping->size)
            replaced = mmap(mapping->bytes, mapping->size, PROT_READ,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    pthread_mutex_unlock(&lock);
    return replaced;
}

static void on_bus_error(int number, siginfo_t *info, void *context UNUSED) {
    if (info->si_code > 0 && replace_with_zeros((uintptr_t)info->si_addr))
        return;
    sigaction(number, &usual_action, NULL);
    raise(number);
}

/* With the lock held. */
static void catch_bus_errors(void) {
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    struct sigaction previous;
    if (sigaction(SIGBUS, &action, &previous) == 0 && previous.sa_sigaction != on_bus_error)
        usual_action = previous;
}

static size_t with_zero_page(size_t size) {
    return size + (size_t)getpagesize();
}

int mapping_open(struct mapping *mapping, int fd, size_t size) {
    char *bytes = mmap(NULL, with_zero_page(size), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return negative_errno();
    if (mmap(bytes, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        int r = negative_errno();
        munmap(bytes, with_zero_page(size));
        return r;
    }

    *mapping = (struct mapping){.bytes = bytes, .size = size};
    pthread_mutex_lock(&lock);
    catch_bus_errors();
    LIST_INSERT_HEAD(&mappings, mapping, link);
    pthread_mutex_unlock(&lock);
    return 0;
}

void mapping_close(struct mapping *mapping) {
    if (!mapping->bytes)
        return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(mapping, link);
    pthread_mutex_unlock(&lock);
    munmap(TAKE(mapping->bytes), with_zero_page(mapping->size));
}
