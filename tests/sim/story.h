/* A program of most features, whose tasks share plain variables that only filch.h orders. */
#ifndef FILCH_TESTS_STORY_H
#define FILCH_TESTS_STORY_H

#include <stdint.h>

/* Digests of a run: which task ran on which worker, in order; and the virtual time of each. */
struct story {
    uint64_t order, times;
};

struct story story_of(uint64_t seed);

#endif
