/* Plays the scenes named by its arguments, for a tracer to single-step between two breakpoints. */
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "workload.h"

/* The long form of int3, because the short one marks a dead end. */
#define BREAKPOINT() __asm__ volatile(".byte 0xcd, 3" ::: "memory")
#define STEPPED(...)                                                                               \
    do {                                                                                           \
        BREAKPOINT();                                                                              \
        __VA_ARGS__;                                                                               \
        BREAKPOINT();                                                                              \
    } while (0)

static char other_stack[1 << 16];

FRAME static void use(void *pointer) {
    __asm__ volatile("" : : "r"(pointer) : "memory", "rbx", "r12", "r13", "r14", "r15");
}

/* Its caller can be found only if every callee gives rbp back. */
FRAME static void with_frame_pointer(void (*run)(void), size_t size) {
    use(__builtin_alloca(size));
    run();
}

FRAME static void realigned(size_t size) {
    _Alignas(64) char aligned[64];
    use(aligned);
    use(__builtin_alloca(size));
}

FRAME static void play_realignment(void) {
    STEPPED(realigned(100));
}

static int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

/* Each of these is bound lazily here. */
FRAME static void play_library(void) {
    char text[100];
    int numbers[] = {3, 1, 2};
    STEPPED({
        qsort(numbers, 3, sizeof(int), compare);
        snprintf(text, sizeof(text), "%5.2f %d %s %x", 2.5, numbers[0], "text", 255);
        char *copy = strdup(text);
        use(copy);
        free(copy);
        seconds_of(CLOCK_MONOTONIC);
    });
}

FRAME static void on_signal(int number) {
    if (number == SIGUSR1)
        raise(SIGUSR2);
    use(NULL);
}

FRAME static void play_signals(void) {
    MUST(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    STEPPED(raise(SIGUSR1));
}

FRAME static void play_vfork(void) {
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
    STEPPED(if (vfork() == 0) _exit(0));
    wait(NULL);
}

FRAME static void *in_thread(void *argument) {
    use(argument);
    return NULL;
}

FRAME static void play_thread(void) {
    STEPPED(pthread_join(start_thread(in_thread, NULL), NULL));
}

static jmp_buf landing;

FRAME static void jump_back(void) {
    longjmp(landing, 1);
}

FRAME static void play_longjmp(void) {
    STEPPED(if (setjmp(landing) == 0) jump_back());
}

#ifdef __GLIBC__
static ucontext_t outside, inside;

FRAME static void in_context(void) {
    use(NULL);
    swapcontext(&inside, &outside);
}

FRAME static void play_context(void) {
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)};
    inside.uc_link = &outside;
    makecontext(&inside, in_context, 0);
    STEPPED(swapcontext(&outside, &inside), swapcontext(&outside, &inside));
}
#endif

#ifdef WITH_LIBRARIES
/* Found at run time and called without prototypes, so that no development package is needed. */
typedef long (*function)(long first, ...);

static function find(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_NOW);
    MUST(handle && dlsym(handle, name));
    return (function)dlsym(handle, name);
}

#define BOOST(name) find("libboost_context.so", #name)
#define GMP(name) find("libgmp.so.10", "__gmp" #name)
#define SSL(name) find("libcrypto.so.3", #name)

static function jump_fcontext;

FRAME static void in_fiber(long from) {
    use(NULL);
    jump_fcontext(from, 0);
}

FRAME static void play_fiber(void) {
    jump_fcontext = BOOST(jump_fcontext);
    long fiber = BOOST(make_fcontext)((long)&other_stack[sizeof(other_stack)], 0, in_fiber);
    STEPPED(jump_fcontext(fiber, 0));
}

FRAME static void play_gmp(void) {
    static const char *const operations[] = {"__gmpz_mul", "__gmpz_tdiv_q", "__gmpz_gcd",
                                             "__gmpz_add", "__gmpz_sub"};
    long a[2] = {0}, b[2] = {0}, result[2] = {0};
    GMP(z_init)((long)a), GMP(z_init)((long)b), GMP(z_init)((long)result);
    for (long power = 30; power < 300; power *= 3) {
        GMP(z_ui_pow_ui)((long)a, 7L, power);
        GMP(z_ui_pow_ui)((long)b, 3L, power);
        for (size_t i = 0; i < sizeof(operations) / sizeof(operations[0]); i++) {
            function operate = find("libgmp.so.10", operations[i]);
            STEPPED(operate((long)result, a, b), operate((long)result, a, a));
        }
    }
}

/* The number of words decides which of several routines multiplies. */
FRAME static void play_rsa(void) {
    static const int sizes[] = {5 * 8, 12 * 8, 16 * 8};
    unsigned char bytes[16 * 8];
    memset(bytes, 0xc5, sizeof(bytes));
    long result = SSL(BN_new)(0), context = SSL(BN_CTX_new)(0);
    function multiply = SSL(BN_mod_mul_montgomery);
    for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
        long montgomery = SSL(BN_MONT_CTX_new)(0);
        SSL(BN_MONT_CTX_set)(montgomery, SSL(BN_bin2bn)((long)bytes, sizes[i], NULL), context);
        long a = SSL(BN_bin2bn)((long)bytes, sizes[i] - 1, NULL);
        STEPPED(multiply(result, a, a, montgomery, context),
                multiply(result, result, a, montgomery, context));
    }
}

FRAME static void play_ciphers(void) {
    static unsigned char data[512], out[600];
    static const char *const ciphers[] = {"aes-128-cbc", "aes-256-gcm", "chacha20-poly1305"};
    static const char *const digests[] = {"sha1", "sha256", "sha512", "sha3-256"};
    int size = 0;
    for (size_t i = 0; i < sizeof(ciphers) / sizeof(ciphers[0]); i++) {
        long context = SSL(EVP_CIPHER_CTX_new)(0);
        SSL(EVP_EncryptInit)(context, SSL(EVP_get_cipherbyname)((long)ciphers[i]), data, data);
        function encrypt = SSL(EVP_EncryptUpdate);
        STEPPED(encrypt(context, out, &size, data, sizeof(data)));
    }
    for (size_t i = 0; i < sizeof(digests) / sizeof(digests[0]); i++) {
        long context = SSL(EVP_MD_CTX_new)(0);
        SSL(EVP_DigestInit)(context, SSL(EVP_get_digestbyname)((long)digests[i]));
        function digest = SSL(EVP_DigestUpdate);
        STEPPED(digest(context, data, 140L));
    }
}

FRAME static void play_curve(void) {
    enum {
        P256 = 415
    };
    long group = SSL(EC_GROUP_new_by_curve_name)(P256);
    long point = SSL(EC_POINT_new)(group), context = SSL(BN_CTX_new)(0);
    long generator = SSL(EC_GROUP_get0_generator)(group);
    function twice = SSL(EC_POINT_dbl);
    STEPPED(twice(group, point, generator, context));
}
#endif

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    {"realignment", play_realignment},
    {"library", play_library},
    {"signals", play_signals},
    {"vfork", play_vfork},
    {"thread", play_thread},
    {"longjmp", play_longjmp},
#ifdef __GLIBC__
    {"context", play_context},
#endif
#ifdef WITH_LIBRARIES
    {"fiber", play_fiber},
    {"gmp", play_gmp},
    {"rsa", play_rsa},
    {"ciphers", play_ciphers},
    {"curve", play_curve},
#endif
};

int main(int argc, char **argv) {
    int played = 0;
    for (int arg = 1; arg < argc; arg++) {
        for (size_t i = 0; i < sizeof(scenes) / sizeof(scenes[0]); i++) {
            if (strcmp(argv[arg], scenes[i].name) == 0) {
                with_frame_pointer(scenes[i].play, (size_t)argc);
                played++;
            }
        }
    }
    return played != argc - 1;
}
