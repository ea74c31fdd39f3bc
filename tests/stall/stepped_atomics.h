/* FILCH_ATOMICS_HEADER for a build that tells stall.c of each atomic step, on real threads. */
#ifndef FILCH_TESTS_STEPPED_ATOMICS_H
#define FILCH_TESTS_STEPPED_ATOMICS_H

#include "stall/step.h"
#include "support/small_sizes.h"

#define STEP_TEXT_(x) #x
#define STEP_TEXT(x) STEP_TEXT_(x)
#define STEP(is_after) step_reached(__FILE__ ":" STEP_TEXT(__LINE__), __func__, is_after)

#include "sim/atomics.h"

#endif
