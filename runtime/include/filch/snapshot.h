/*
 * Copyright (c) 2027 The filch authors. MIT licence.
 */

/* Snapshots of what each worker is doing. */
#ifndef FILCH_PUBLIC_SNAPSHOT_H
#define FILCH_PUBLIC_SNAPSHOT_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base.h"
#include "status.h"

FILCH_BEGIN_DECLS

/** @brief The bytes of a task's name that snapshots and traces keep, with the terminator */
#define FILCH_NAME_SIZE 64

/** @brief What a worker is doing */
typedef enum filch_doing {
    FILCH_DOING_NOTHING, /**< It sleeps for lack of work. */
    FILCH_DOING_CHORES,  /**< It is between tasks: looking for one, or in a cleanup or notice. */
    FILCH_DOING_TASK,    /**< It runs a task, or that task's hooks. */
    FILCH_DOING_FORK,    /**< It runs a part of another thread's join or loop. */
} filch_doing;

/** @brief What a worker is blocked on */
typedef enum filch_waiting {
    FILCH_WAITING_UNKNOWN,    /**< Nothing of filch's: it computes, or has blocked elsewhere. */
    FILCH_WAITING_FUTURE,     /**< One task. */
    FILCH_WAITING_ANY,        /**< The tasks of filch_invoke_any(). */
    FILCH_WAITING_GROUP,      /**< A group's members. */
    FILCH_WAITING_JOIN,       /**< The rest of a join or loop. */
    FILCH_WAITING_COMPLETION, /**< filch_completions_take(). */
    FILCH_WAITING_ROOM,       /**< Room in a full pool. */
    FILCH_WAITING_POOL,       /**< A pool's idleness or shutdown. */
    FILCH_WAITING_SLEEP,      /**< filch_sleep(). */
    FILCH_WAITING_DECLARED,   /**< Whatever follows its filch_block_begin(). */
} filch_waiting;

/** @brief One worker in a snapshot */
typedef struct filch_worker_info {
    /** Its filch_worker_index(). */
    unsigned index;
    /** What it is doing; see filch.h(3) for this and waiting. */
    filch_doing doing;
    /** Tasks on its stack: more than one if a task runs another that it waits for. */
    unsigned depth;
    /** Tasks started under this index. While it stays the same, no other task has begun. */
    uint64_t started;
    /** The address of the innermost task's function, or the fork's; else 0. */
    uintptr_t function;
    /** The name of the innermost task that has one, cut to fit; else empty. */
    char name[FILCH_NAME_SIZE];
    /**
     * It has been doing this for no longer. For a named task that is right to a tick of the
     * kernel's clock, 10 ms at most. For an unnamed one it may include the tasks just before it:
     * one if tasks have been long, and up to 256 if they have been short.
     */
    int64_t doing_for;
    /** What it is blocked on. */
    filch_waiting waiting;
    /** For how long, to a tick of the kernel's clock; 0 with FILCH_WAITING_UNKNOWN. */
    int64_t waiting_for;
    /** With FILCH_WAITING_FUTURE, the address of that task's function; else 0. */
    uintptr_t awaited_function;
    /** The index of this pool's worker whose innermost task that is; else -1. */
    int awaited_worker;
    /** Zero. */
    uint64_t reserved[4];
} filch_worker_info;

/**
 * @brief Read what each worker is doing
 *
 * For a pool that seems stuck. It needs no switching on and no help from the workers, so it works
 * while all of them are blocked. They are not stopped: the fields of one that is getting through
 * tasks are from slightly different moments.
 *
 * Fills in up to room elements of workers, in order of index, and sets *count to how many worker
 * threads there are, which may be more. workers may be NULL if room is 0.
 *
 * @retval FILCH_OK *count is set
 * @retval FILCH_EINVAL pool or count is NULL, or workers is NULL and room is not 0
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_snapshot(filch_pool *pool, filch_worker_info *workers, size_t room,
                                 size_t *count);

/**
 * @brief Write a snapshot as text
 *
 * A line for the pool and a line for each worker of filch_pool_snapshot(), for people to read. Then
 * the 32 oldest of its named timers, dependents and open promises, with their age. Functions appear
 * as file+offset, which addr2line(1) resolves.
 *
 * Like the other calls that write, it flushes stream and leaves it open; for a buffer use
 * open_memstream(3) or fmemopen(3). Names are quoted and escaped, and control characters and
 * invalid UTF-8 are spelled out in hexadecimal.
 *
 * @retval FILCH_OK written
 * @retval FILCH_EINVAL pool or stream is NULL
 * @retval FILCH_ENOMEM out of memory; nothing was written
 * @retval FILCH_EIO the stream is in error
 * @retval FILCH_EFORKED the pool was inherited through fork()
 */
filch_status filch_pool_write_snapshot(filch_pool *pool, FILE *stream);

FILCH_END_DECLS

#endif
