#include "os/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* Linux 5.14 added it, so older C libraries lack the name. Older kernels answer EINVAL. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static char *map(size_t bytes, int flags)
{
    void *start =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static struct pages *map_whole_pages(size_t bytes, int flags)
{
    bytes = (bytes + page_size() - 1) & ~(page_size() - 1);
    struct pages *pages = (struct pages *)map(bytes, flags);
    if (pages)
        pages->bytes = bytes;
    return pages;
}

struct pages *filch_pages_map(size_t bytes)
{
    return map_whole_pages(bytes, 0);
}

struct pages *filch_pages_map_eager(size_t bytes)
{
    return map_whole_pages(bytes, MAP_POPULATE);
}

struct pages *filch_pages_map_aligned(size_t bytes)
{
    char *start = map(2 * bytes, 0);
    if (!start)
        return NULL;

    /* The upper of two fits, so that the kernel can merge it with the mapping made before it. */
    size_t before = bytes - (uintptr_t)start % bytes;
    munmap(start, before);
    if (before < bytes)
        munmap(start + before + bytes, bytes - before);

    struct pages *pages = (struct pages *)(start + before);
    madvise(pages, bytes, MADV_POPULATE_WRITE); /* only saves faults, so failure is harmless */
    pages->bytes = bytes;
    return pages;
}

void filch_pages_unmap(struct pages *list)
{
    while (list) {
        struct pages *next = list->next;
        munmap(list, list->bytes);
        list = next;
    }
}

void filch_pages_discard(struct pages *list)
{
    for (; list; list = list->next)
        madvise((char *)list + page_size(), list->bytes - page_size(), MADV_DONTNEED);
}
