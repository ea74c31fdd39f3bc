/*
 * filch_parallel_reduce: halves the range by joins, down to the grain. The tree depends on count
 * and grain alone, and who steals what changes only where its nodes are worked out.
 */
#include "pool/here.h"

#include <stdlib.h>
#include <string.h>

/* With no grain given: ranges of about this length, but neither too few to share nor too many. */
enum {
    USUAL_RANGE = 1024,
    FEWEST_RANGES = 64,
    MOST_RANGES = 4096,
    BYTES_ON_STACK = 256
};

struct fold {
    const filch_reduction *reduction;
    filch_pool *pool;
    size_t grain;
    ATOMIC(bool) is_short_of_memory; /* relaxed: the joins order it */
};

struct node {
    struct fold *fold;
    size_t begin, end;
    void *result;
};

static void reduce(void *context)
{
    const struct node *node = context;
    struct fold *fold = node->fold;
    const filch_reduction *reduction = fold->reduction;
    if (node->end - node->begin <= fold->grain) {
        if (reduction->identity)
            memcpy(node->result, reduction->identity, reduction->size);
        else
            memset(node->result, 0, reduction->size);
        if (node->end > node->begin)
            reduction->body(reduction->arg, node->begin, node->end, node->result);
        return;
    }

    /* On a line of its own, since a thief may be writing it. */
    OWN_LINE char on_stack[BYTES_ON_STACK];
    void *partial = on_stack;
    if (reduction->size > sizeof on_stack &&
        posix_memalign(&partial, CK_MD_CACHELINE, reduction->size) != 0) {
        STORE(fold->is_short_of_memory, true, relaxed);
        return;
    }
    size_t middle = node->begin + (node->end - node->begin) / 2;
    filch_join(fold->pool, reduce, &(struct node){fold, node->begin, middle, node->result}, reduce,
               &(struct node){fold, middle, node->end, partial});
    if (!LOAD(fold->is_short_of_memory, relaxed))
        reduction->combine(reduction->arg, node->result, partial);
    if (partial != on_stack)
        free(partial);
}

static size_t default_grain(size_t count)
{
    size_t ranges = count / USUAL_RANGE;
    ranges = ranges < FEWEST_RANGES ? FEWEST_RANGES : ranges > MOST_RANGES ? MOST_RANGES : ranges;
    return count / ranges + (count % ranges != 0 || count == 0);
}

filch_status filch_parallel_reduce(filch_pool *pool, const filch_reduction *reduction, void *result)
{
    if (!pool || !reduction || !reduction->body || !reduction->combine || reduction->size == 0 ||
        !result || reduction->reserved[0] || reduction->reserved[1])
        return FILCH_EINVAL;

    /* The first range is folded into result while others still copy the identity. */
    filch_reduction own = *reduction;
    void *identity = NULL;
    if (own.identity == result) {
        if (!(identity = malloc(own.size)))
            return FILCH_ENOMEM;
        own.identity = memcpy(identity, result, own.size);
    }
    here_note_fp_mode();
    struct fold fold = {&own, pool, own.grain ? own.grain : default_grain(own.count), false};
    reduce(&(struct node){&fold, 0, own.count, result});
    free(identity);
    return LOAD(fold.is_short_of_memory, relaxed) ? FILCH_ENOMEM : FILCH_OK;
}
