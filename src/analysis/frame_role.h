/* What a frame is and whose code it stands for, judged by names alone. Folded stacks hold nothing
 * else, so this gives the same answer for any file, on any host. */
#pragma once

#include <stdbool.h>

#include "profile/frame.h"
#include "profile/profile.h"

/* From the most telling to the least. */
enum frame_role {
    ROLE_PROGRAM,
    ROLE_RUNTIME, /* a language's standard library */
    ROLE_SYSTEM,  /* libc, and the primitives through which all of a runtime's threads wait */
    ROLE_KERNEL,
    ROLE_MARKER, /* such as [truncated] */
    ROLE_STATE,
};

/* Whether it is no code at all, but a state or a remark on the stack. */
bool frame_is_marker(const char *name);
/* Whether it is code whose function has no name. */
bool frame_is_nameless(const char *name);
/* The module that such a frame names, as "libfoo.so+0x1a" and "[libfoo.so]" do; or NULL. The caller
 * frees it. */
char *frame_named_module(const char *name);

/* By its name alone. Its place in a stack may show it to be less telling. */
enum frame_role frame_role_of(const char *name);

struct frame_roles;

/* `profile` must outlive the result, unchanged. */
struct frame_roles *frame_roles_new(const struct profile *profile);
void frame_roles_free(struct frame_roles *roles);

/* The level of the innermost frame that has the most telling role in `stack`, which is not empty
 * and has no process or thread frame. */
size_t frame_roles_find_site(struct frame_roles *roles, struct profile_stack stack);
