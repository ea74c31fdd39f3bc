/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Traces of a pool's work, for Perfetto. */
#ifndef FILCH_PUBLIC_TRACE_H
#define FILCH_PUBLIC_TRACE_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base.h"
#include "status.h"

FILCH_BEGIN_DECLS

/** @brief A trace's settings */
typedef struct filch_trace_config {
    /** It keeps this many of the latest events, at 112 bytes each. 0: 65,536. */
    size_t events;
    /** Zero. */
    uint64_t reserved[4];
} filch_trace_config;

/**
 * @brief Start recording a trace
 *
 * Records each worker's tasks, stolen forks, waits and sleeps as they end, and its steals. A task
 * that is running already is left out. An earlier trace is forgotten. config may be NULL, for the
 * defaults. The memory stays until the next start, or until the pool is destroyed.
 *
 * @retval FILCH_OK recording
 * @retval FILCH_EINVAL pool is NULL, or a reserved field is set
 * @retval FILCH_ENOMEM out of memory; an earlier trace is as it was
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_start_trace(filch_pool *pool, const filch_trace_config *config);

/**
 * @brief Stop recording a trace
 *
 * What was recorded stays, for filch_pool_write_trace(). If nothing is being recorded, this does
 * nothing.
 */
void filch_pool_stop_trace(filch_pool *pool);

/**
 * @brief Write a trace in Chrome's JSON format
 *
 * For Perfetto: a track for each worker, with times on the monotonic clock. Recording may go on
 * meanwhile, and the trace is kept, so the call can be repeated. The stream is treated as by
 * filch_pool_write_snapshot().
 *
 * @retval FILCH_OK written
 * @retval FILCH_EINVAL pool or stream is NULL, or no trace was ever started
 * @retval FILCH_ENOMEM there was no memory for a copy of the events; nothing was written
 * @retval FILCH_EIO the stream is in error
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_write_trace(filch_pool *pool, FILE *stream);

FILCH_END_DECLS

#endif
