#include "util/memory_budget.h"

#include <pthread.h>
#include <sys/queue.h>

#include "util/alloc.h"
#include "util/text.h"

/* The program, its libraries, the kernel's symbols and the maps whose size is fixed. */
#define FIXED_BYTES ((size_t)16 << 20)

enum {
    ALL_PARTS = 32
};

/* Of the rest. They add up to ALL_PARTS. */
static const size_t parts[MEMORY_USE_COUNT] = {
    [MEMORY_STACKS] = 11,   [MEMORY_BUFFERS] = 5, [MEMORY_TABLES] = 7,  [MEMORY_HEAP_BLOCKS] = 4,
    [MEMORY_JIT_NAMES] = 2, [MEMORY_REPLIES] = 2, [MEMORY_BACKLOG] = 1,
};

struct memory_account {
    char *target;
    size_t references; /* under the lock */
    _Atomic size_t held;
    _Atomic size_t dates; /* besides */
    LIST_ENTRY(memory_account) link;
};

static _Atomic size_t budget = (size_t)2 << 30;
static _Atomic size_t target_count = 1;
static _Atomic size_t held_by_all;
static _Atomic size_t dates_of_all;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, memory_account) accounts;

void memory_budget_set(size_t bytes, size_t targets) {
    budget = bytes;
    target_count = targets > 0 ? targets : 1;
}

size_t memory_budget(void) {
    return budget;
}

size_t memory_share(enum memory_use use) {
    return (budget - FIXED_BYTES) / ALL_PARTS * parts[use];
}

size_t memory_share_count(enum memory_use use, size_t size, size_t most) {
    size_t count = memory_share(use) / size;
    return count < most ? count : most;
}

struct memory_account *memory_account_of(const char *target) {
    pthread_mutex_lock(&lock);
    struct memory_account *account = LIST_FIRST(&accounts);
    while (account && !text_equal(account->target, target))
        account = LIST_NEXT(account, link);
    if (!account) {
        account = NEW(struct memory_account);
        account->target = xstrdup(target);
        LIST_INSERT_HEAD(&accounts, account, link);
    }
    account->references++;
    pthread_mutex_unlock(&lock);
    return account;
}

struct memory_account *memory_account_ref(struct memory_account *account) {
    pthread_mutex_lock(&lock);
    account->references++;
    pthread_mutex_unlock(&lock);
    return account;
}

void memory_account_unref(struct memory_account *account) {
    if (!account)
        return;
    pthread_mutex_lock(&lock);
    if (--account->references == 0) {
        LIST_REMOVE(account, link);
        free(account->target);
        free(account);
    }
    pthread_mutex_unlock(&lock);
}

void memory_account_charge(struct memory_account *account, ptrdiff_t bytes) {
    account->held += (size_t)bytes;
    held_by_all += (size_t)bytes;
}

void memory_account_charge_dates(struct memory_account *account, ptrdiff_t bytes) {
    account->dates += (size_t)bytes;
    dates_of_all += (size_t)bytes;
}

size_t memory_account_held(const struct memory_account *account) {
    return account->held + account->dates;
}

bool memory_account_has_room(const struct memory_account *account, enum memory_purpose purpose) {
    static const size_t divisors[] = {[FOR_NEW_STACKS] = 4,
                                      [FOR_NEW_WAKERS] = 6,
                                      [FOR_COPIES] = 2,
                                      [FOR_NEW_DATES] = 8,
                                      [FOR_KEPT_DATES] = 4};
    bool with_dates = purpose == FOR_NEW_DATES || purpose == FOR_KEPT_DATES;
    size_t half_of_room = memory_share(MEMORY_STACKS) / divisors[purpose];
    return held_by_all + (with_dates ? dates_of_all : 0) < half_of_room ||
           account->held + (with_dates ? account->dates : 0) < half_of_room / target_count;
}
