/* The malloc family and C++'s operators, each passed on to whichever library comes next. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>

#include "preload/picker.h"

#define EXPORT __attribute__((visibility("default")))

/* Allocators call their own entry points, and so come back here: operator new calls malloc, and
 * reallocarray calls realloc. A block is counted only if no such inner call has been. Nothing is
 * left to undo if the call throws. */
#define COUNTED(call, size)                                                                        \
    ({                                                                                             \
        size_t countdown_ = picker_countdown;                                                      \
        void *block_ = (call);                                                                     \
        if (picker_countdown == countdown_)                                                        \
            picker_note_allocation(block_, size);                                                  \
        block_;                                                                                    \
    })

/* clang-format off */
#define EACH_FUNCTION(F) \
    F(malloc) F(calloc) F(realloc) F(reallocarray) F(posix_memalign) F(aligned_alloc) F(memalign) \
    F(valloc) F(pvalloc) F(free)

/* Each with whether it takes an alignment, and whether it throws. */
#define EACH_NEW(F) \
    F(_Znwm, false, true) F(_ZnwmRKSt9nothrow_t, false, false) \
    F(_Znam, false, true) F(_ZnamRKSt9nothrow_t, false, false) \
    F(_ZnwmSt11align_val_t, true, true) F(_ZnwmSt11align_val_tRKSt9nothrow_t, true, false) \
    F(_ZnamSt11align_val_t, true, true) F(_ZnamSt11align_val_tRKSt9nothrow_t, true, false)

#define EACH_DELETE(F) \
    F(_ZdlPv) F(_ZdlPvm) F(_ZdlPvRKSt9nothrow_t) F(_ZdlPvSt11align_val_t) \
    F(_ZdlPvmSt11align_val_t) F(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    F(_ZdaPv) F(_ZdaPvm) F(_ZdaPvRKSt9nothrow_t) F(_ZdaPvSt11align_val_t) \
    F(_ZdaPvmSt11align_val_t) F(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */

/* An operator has at most three arguments, all in registers, so one type passes on any. */
typedef void *new_fn(size_t size, size_t second, size_t third);
typedef void delete_fn(void *block, size_t second, size_t third);

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-*) */
#define FUNCTION_FIELD(name) __typeof__(name) *name;
#define NEW_FIELD(name, aligned, throws) new_fn *name;
#define DELETE_FIELD(name) delete_fn *name;

static struct {
    bool found;
    EACH_FUNCTION(FUNCTION_FIELD)
    EACH_NEW(NEW_FIELD) /* these stay NULL in a program that starts without C++ */
    EACH_DELETE(DELETE_FIELD)
} next;

/* Returns false inside dlsym, which copes with getting no memory. */
__attribute__((cold, noinline)) static bool find_next(void) {
    static THREAD_LOCAL volatile bool searching;
    if (searching)
        return false;
    searching = true;
#define FIND(name, ...) next.name = dlsym(RTLD_NEXT, #name);
    EACH_FUNCTION(FIND)
    FIND(_Znwm)
    if (next._Znwm) {
        EACH_NEW(FIND)
        EACH_DELETE(FIND)
    }
    dlerror();
    __atomic_store_n(&next.found, true, __ATOMIC_RELEASE);
    searching = false;
    return true;
}

static inline bool ready(void) {
    return __builtin_expect(__atomic_load_n(&next.found, __ATOMIC_ACQUIRE), 1) || find_next();
}

/* Other libraries' constructors may allocate earlier. But dlsym takes the loader's lock, so it
 * must not be left until there are threads. */
__attribute__((constructor)) static void get_ready(void) {
    ready();
}

EXPORT void *malloc(size_t size) {
    return ready() ? COUNTED(next.malloc(size), size) : NULL;
}

EXPORT void *calloc(size_t nmemb, size_t size) {
    return ready() ? COUNTED(next.calloc(nmemb, size), nmemb * size) : NULL;
}

EXPORT void *realloc(void *ptr, size_t size) {
    picker_note_free(ptr);
    return ready() ? COUNTED(next.realloc(ptr, size), size) : NULL;
}

EXPORT void *reallocarray(void *ptr, size_t nmemb, size_t size) {
    picker_note_free(ptr);
    return ready() ? COUNTED(next.reallocarray(ptr, nmemb, size), nmemb * size) : NULL;
}

EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size) {
    int r = ENOMEM;
    if (ready())
        COUNTED((r = next.posix_memalign(memptr, alignment, size)) == 0 ? *memptr : NULL, size);
    return r;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return ready() ? COUNTED(next.aligned_alloc(alignment, size), size) : NULL;
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return ready() ? COUNTED(next.memalign(alignment, size), size) : NULL;
}

EXPORT void *valloc(size_t size) {
    return ready() ? COUNTED(next.valloc(size), size) : NULL;
}

EXPORT void *pvalloc(size_t size) {
    return ready() ? COUNTED(next.pvalloc(size), size) : NULL;
}

EXPORT void free(void *ptr) {
    picker_note_free(ptr);
    if (ready())
        next.free(ptr);
}

/* For C++ code that a C program loads later. It binds to the operators here, but its own library is
 * not in the chain. That library is needed only to call the new-handler and to throw. */
static void *new_without_next(const char *name, size_t size, size_t second, bool aligned,
                              bool throws) {
    static const char *const libraries[] = {"libstdc++.so.6", "libc++.so.1"};
    void *block = aligned ? memalign(second, size) : malloc(size ? size : 1);
    for (size_t i = 0; !block && i < sizeof(libraries) / sizeof(*libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        new_fn *real = library ? dlsym(library, name) : NULL;
        if (real)
            return real(size, second, 0);
    }
    if (!block && throws)
        abort();
    return block;
}

#define DEFINE_NEW(name, aligned, throws)                                                          \
    EXPORT new_fn name;                                                                            \
    void *name(size_t size, size_t second, size_t third) {                                         \
        return ready() && next.name ? COUNTED(next.name(size, second, third), size)                \
                                    : new_without_next(#name, size, second, aligned, throws);      \
    }

#define DEFINE_DELETE(name)                                                                        \
    EXPORT delete_fn name;                                                                         \
    void name(void *block, size_t second, size_t third) {                                          \
        picker_note_free(block);                                                                   \
        if (ready() && next.name)                                                                  \
            next.name(block, second, third);                                                       \
        else                                                                                       \
            free(block);                                                                           \
    }

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-*) */
