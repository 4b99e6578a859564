/* The names of the functions and modules that programs have from their platform. */
#pragma once

#include "analysis/frame_role.h"

/* `name` has no suffix such as _[i]. Both give ROLE_PROGRAM for a name that they do not know. */
enum frame_role library_function_role(const char *name);
enum frame_role library_module_role(const char *name);
