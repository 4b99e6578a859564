/* From the bytes of a profile.proto to stacks. Needs protobuf-c. */
#pragma once

#include "formats/import.h"

int pprof_decode(struct span bytes, struct import *import, struct error *error);
