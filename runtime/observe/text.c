#include "observe/text.h"

#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>

/* The bytes in the character at text; 0 for invalid UTF-8 or a control character. */
static int printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0x20, 0xa0, 0x800, 0x10000};
    int length = text[0] < 0x80 ? 1 : __builtin_clz(~((uint32_t)text[0] << 24));
    if (text[0] >= 0x80 && (length < 2 || length > 4))
        return 0;
    uint32_t code = length == 1 ? text[0] : text[0] & 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code == 0x7f || is_surrogate || code > 0x10ffff ? 0 : length;
}

/* Prometheus knows only three escapes. Any other byte becomes the four characters \xNN. */
void filch_write_escaped(FILE *stream, const char *text)
{
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        int length = printable_length(next);
        if (*next == '"' || *next == '\\')
            fprintf(stream, "\\%c", *next);
        else if (*next == '\n')
            fputs("\\n", stream);
        else if (length == 0)
            fprintf(stream, "\\\\x%02x", *next);
        else
            fwrite(next, 1, (size_t)length, stream);
        next += length ? length : 1;
    }
}

struct place {
    uintptr_t address; /* in the process, and once found in the file */
    char file[128];
};

static int find_place(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct place *place = context;
    uintptr_t offset = place->address - object->dlpi_addr;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) {
            const char *path = *object->dlpi_name ? object->dlpi_name : program_invocation_name;
            snprintf(place->file, sizeof place->file, "%s+", basename(path));
            place->address = offset;
            return 1;
        }
    }
    return 0;
}

/* Not dladdr(), which knows no static function, and waits for a worker that is stuck in dlopen().
 */
void filch_write_function(FILE *stream, uintptr_t function)
{
    struct place place = {.address = function};
    dl_iterate_phdr(find_place, &place);
    filch_write_escaped(stream, place.file);
    fprintf(stream, "0x%" PRIxPTR, place.address);
}

void filch_write_decimal(FILE *stream, int64_t count, int decimals)
{
    int64_t unit = 1;
    for (int i = 0; i < decimals; i++)
        unit *= 10;
    fprintf(stream, "%" PRId64 ".%0*" PRId64, count / unit, decimals, count % unit);
}

void filch_write_time(FILE *stream, const char *before, int64_t time)
{
    fputs(before, stream);
    filch_write_decimal(stream, time / FILCH_MS(1), 3);
    fputs(" s", stream);
}

filch_status filch_write_end(FILE *stream)
{
    return fflush(stream) != 0 || ferror(stream) ? FILCH_EIO : FILCH_OK;
}

const char *filch_waiting_words(filch_waiting waiting)
{
    static const char *const words[] = {
        [FILCH_WAITING_UNKNOWN] = "for something",
        [FILCH_WAITING_FUTURE] = "for a task",
        [FILCH_WAITING_ANY] = "for any of several tasks",
        [FILCH_WAITING_GROUP] = "for a group",
        [FILCH_WAITING_JOIN] = "for a join or loop",
        [FILCH_WAITING_COMPLETION] = "for a completion",
        [FILCH_WAITING_ROOM] = "for room in a pool",
        [FILCH_WAITING_POOL] = "for a pool",
        [FILCH_WAITING_SLEEP] = "in filch_sleep",
        [FILCH_WAITING_DECLARED] = "in a declared block",
    };
    return words[waiting];
}
