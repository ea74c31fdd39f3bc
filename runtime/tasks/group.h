/*
 * Groups.
 *
 * A group is a mailbox of waiting members, and the pool's queues hold only tokens for it. A worker
 * that draws a token runs a slice: members until its next tick, and then the group goes to the
 * back. A waiter runs slices with no token. While members wait and the cap allows another slice, a
 * token is queued, so a free worker always finds them. On an ordered pool each member has a token
 * and a slice is one member, which keeps the pool's order.
 *
 * Joining and taking have a lock each, on different cache lines. `joining` comes first.
 *
 *   group.c   its life, and cancelling      member.c       joining, and a member's part
 *   slice.c   tokens and slices             group_wait.c   waiting for it
 *   mailbox.c which member is next           tie.c          filch_group_bind
 */
#ifndef FILCH_TASKS_GROUP_H
#define FILCH_TASKS_GROUP_H

#include "tasks/help.h"
#include "tasks/member_queue.h"

#include <limits.h>

#define NO_CAP UINT_MAX

/* The waiting members of one level that are nodes; see mailbox.h. Under `taking`. */
struct tier {
    struct ring ready, own;
    ATOMIC(unsigned) count; /* relaxed: it rises only under both locks */
    uint32_t aged_at : 31, aged_own : 1;
};

/* Too small to align to cache lines, so a line's worth of cold fields keeps the two sides apart. */
struct filch_group {
    /* What a slice touches for each member. Under `taking`. */
    struct ring serial;             /* a serial group's nodes, of all levels */
    struct queue_head head;         /* most plain members */
    ATOMIC(uint64_t) cancels;       /* under both locks; also the key for an interruption */
    ATOMIC(unsigned) ready_count;   /* the nodes; relaxed, as it rises only under both locks */
    ATOMIC(unsigned) ready_plain;   /* likewise */
    ATOMIC(unsigned) ready_awaited; /* likewise; those that a stand-in is to run */
    struct lock taking;
    ATOMIC(bool) is_bounded; /* max_waiting is set; relaxed, like that */
    uint8_t queue_level;     /* changed under both locks */
    uint8_t shard;

    /* Cold. Under `joining`. */
    struct job entry; /* among the pool's held jobs, if it has a cap */
    struct job token;
    filch_run_fn *done;
    void *done_arg;
    union {
        struct {
            void *value;
            int error;
            uint8_t status; /* FILCH_OK if there is none */
            bool timed_out, started;
        } first;
        struct deferred deferred; /* once it has ended */
    };

    /* What a new member touches. */
    filch_pool *pool;
    ATOMIC(size_t) max_waiting; /* also the key for room in it */
    unsigned cap;               /* UINT_MAX for none; also the key for the end of a slice */
    /* Under `joining`, which lies clear of the word that a read of these bits may take in. */
    bool is_cancelled : 1, fails_fast : 1, is_released : 1, has_ended : 1;
    bool outlived_release : 1; /* so its pool waits for its end */
    bool has_dependents : 1;   /* since it was last empty */
    /* What sleepers have asked to hear of. */
    bool tells_empty : 1, tells_work : 1, tells_dependents : 1, tells_slice : 1, tells_all : 1;
    uint16_t slices, stand_ins; /* running; and waiters that leave the members to others */
    struct lock joining;
    uint8_t levels;           /* of its members since it was last empty */
    ATOMIC(uint8_t) priority; /* a setting that publishes nothing */
    unsigned tokens[LEVELS];
    unsigned pins; /* its token's place on a list, its ties, and its own end */
    unsigned waiting_futures;
    uint32_t ties;          /* how many it has had */
    ATOMIC(size_t) members; /* also read by spinning waiters, who then take the lock */
    struct ring futures;    /* the members that have one */
    struct queue_tail tail;
    struct tier tiers[]; /* one for each level, but none in a serial group */
};

/* A task's part as a member. Under `joining`, unless it says otherwise. */
struct member {
    filch_group *group;
    struct future_task *task; /* NULL in a plain node */
    uint64_t cancels_at_join;
    struct link in_group;
    struct link in_ready; /* these four under `taking` */
    size_t position;
    bool is_awaited, is_own;
    uint8_t level;
    bool is_waiting; /* it has not started yet */
    bool is_promoted;
};

/* NULL if it is no member. */
static inline filch_group *task_group(struct future_task *task)
{
    struct member *member = task_part(task, PART_GROUP);
    return member ? member->group : NULL;
}

static inline const void *group_slice_key(const filch_group *group)
{
    return &group->cap;
}

/* Under `joining`. May count too many. */
static inline size_t group_queued(filch_group *group)
{
    return queue_length(&group->head, &group->tail) + LOAD(group->ready_count, relaxed);
}

static inline size_t group_tokens(const filch_group *group)
{
    return (size_t)group->tokens[LEVEL_NORMAL] + group->tokens[LEVEL_LOW] +
           group->tokens[LEVEL_HIGH];
}

/* For a member that the caller submits. */
static inline enum level group_level(filch_group *group, filch_priority priority)
{
    return level_of(priority, level_of(LOAD(group->priority, relaxed), filch_here.level));
}

static inline void group_add_members(filch_group *group, size_t change)
{
    ASSERT(lock_is_held(&group->joining));
    STORE(group->members, LOAD(group->members, relaxed) + change, relaxed);
}

static inline void group_offer_room(filch_group *group)
{
    if (UNLIKELY(LOAD(group->is_bounded, relaxed)))
        filch_wake_all(&group->max_waiting);
}

/* ---- group.c. The first four are under `joining`; all but the second release it. ---- */

/* Then does what its state calls for, and it may be gone. ending is NULL if no member has left. */
void filch_group_unlock(filch_group *group, struct ending *ending);
/* A member has not succeeded. If that cancels the group, this takes the lock anew. */
void filch_group_note_failure(filch_group *group, filch_outcome outcome, struct ending *ending);
/* Drops the members that are queued in it. */
void filch_group_drop_queued(filch_group *group, struct ending *ending);

/* Cancels it, and spares that scope's task. The caller keeps the group. */
void filch_group_cancel_locked(filch_group *group, struct scope *spared, struct ending *ending);
/* With no lock, for a plain member that has been taken out of it. */
void filch_group_drop_plain(filch_group *group, struct task task, enum level level,
                            struct ending *ending);

/* ---- member.c ---- */

/* Like pool_admit(), and it makes the task a member. Counts a refusal. */
filch_status filch_group_admit(struct future_task *task, struct context *context, bool is_held,
                               bool needs_worker, int64_t deadline);
/* For filch_task_ready(). False if it has been cancelled. */
bool filch_group_enqueue(struct future_task *task, struct context *context, enum placing placing);
/* For a visitor of a member that has been QUEUED. As filch_task_promote(). */
bool filch_group_promote_member(struct future_task *task);

/* ---- slice.c ---- */

extern const struct job_ops filch_token_ops, filch_group_entry_ops;

/* What a thread must do about waiting members once it has no lock: a set of these. */
enum news {
    NEW_TOKEN = 1,
    FOR_WAITERS = 2,
    FOR_ONE_HELPER = 4,
    FOR_ALL_HELPERS = 8
};

/* Under `joining`, if enough members wait. On a stealing pool, who draws one issues the next. */
static inline size_t group_tokens_wanted(const filch_group *group)
{
    size_t wanted = group->cap - group->slices;
    return group->pool->sched.queues.steals && wanted > 1 ? 1 : wanted;
}

/* Under `joining`: sees to it that a worker will come for the members that can start. */
unsigned filch_group_offer(filch_group *group, struct context *context, enum placing placing);
/* All of the news but NEW_TOKEN, which wants pool_announce(). The group may be gone. */
void filch_group_tell(const filch_group *group, filch_pool *pool, unsigned news);
/* For a worker of its pool that waits for the whole group; not for PROMOTE. */
enum help filch_group_help_queued(filch_group *group, struct helper *helper);
enum help filch_group_help_member(struct future_task *task, struct helper *helper);

#endif
