#pragma once

/* -1, 0 or 1, as qsort wants it, with none of the overflow of a subtraction. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
