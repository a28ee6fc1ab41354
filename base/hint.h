/* Hints that keep a warm launch short: what is common goes in line, and what is rare does not. */
#ifndef BASE_HINT_H
#define BASE_HINT_H

#define IN_LINE inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define RARELY(condition) __builtin_expect(!!(condition), 0)

#endif
