/* No program, only the maps that the other objects share. Loading it takes no kernel types. */
#include "bpf/sums/waker_walk.h"
