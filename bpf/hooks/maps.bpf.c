/* No program, only the maps that the other objects share. Loading it takes no kernel types. */
#include "bpf/sums/wait_walk.h"
