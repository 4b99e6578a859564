/* The programs for the memory kinds. They are an object of their own, so that a host which uses
 * none never loads them. User space gives it the first object's maps and variables. */

#include "bpf/hooks/growth.h"
#include "bpf/hooks/heap.h"
#include "bpf/hooks/large.h"

char LICENSE[] SEC("license") = "GPL";
