#include "observe/held.h"

#include "base/minmax.h"
#include "observe/text.h"
#include "os/clock.h"
#include "pool/record.h"

#include <string.h>

static void consider(struct job *job, void *arg)
{
    struct held_list *list = arg;
    struct held_entry entry = {0};
    if (!job->ops->describe || !job->ops->describe(job, &entry.info))
        return;
    size_t place = min_of(list->count, (size_t)MOST_LISTED);
    list->count++;
    for (; place > 0 && list->entries[place - 1].info.since > entry.info.since; place--)
        if (place < MOST_LISTED)
            list->entries[place] = list->entries[place - 1];
    if (place == MOST_LISTED)
        return;
    if (entry.info.name)
        memcpy(entry.name, entry.info.name, strnlen(entry.info.name, sizeof entry.name - 1));
    list->entries[place] = entry;
}

void filch_held_list_read(filch_pool *pool, struct held_list *list)
{
    filch_held_each(&pool->held, ALL_HELD, consider, list);
    list->now = filch_clock_now();
    list->coarse_now = filch_clock_coarse();
}

static void write_entry(FILE *stream, const struct held_list *list, const struct held_entry *entry)
{
    static const char *const kinds[] = {
        [HELD_TIMER] = "timer", [HELD_DEPENDENT] = "dependent", [HELD_PROMISE] = "promise"};
    const struct held_info *info = &entry->info;
    fprintf(stream, "held: %s", kinds[info->kind]);
    if (info->name) {
        fputs(" \"", stream);
        filch_write_escaped(stream, entry->name);
        fputc('"', stream);
    }
    if (info->function) {
        fputc(' ', stream);
        filch_write_function(stream, info->function);
    }
    filch_write_time(stream, " for ", list->coarse_now - info->since);
    if (info->kind == HELD_DEPENDENT)
        fprintf(stream, ", waits for %u more", info->unmet);
    else if (info->kind == HELD_TIMER && info->deadline >= TIMER_NEVER)
        fputs(", never due", stream);
    else if (info->kind == HELD_TIMER)
        filch_write_time(stream, ", due in ", max_of(info->deadline - list->now, 0));
    fputc('\n', stream);
}

void filch_held_list_write(FILE *stream, const struct held_list *list)
{
    for (size_t i = 0; i < list->count && i < MOST_LISTED; i++)
        write_entry(stream, list, &list->entries[i]);
    if (list->count > MOST_LISTED)
        fprintf(stream, "held: %zu more, none of them older\n", list->count - MOST_LISTED);
}
