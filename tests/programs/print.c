#include "programs/program.h"

#include <inttypes.h>

#define KIND_NAME(name, weight) #name,
#define FIELD_NAME(name) #name,

void op_print(const struct op *op, FILE *stream)
{
    static const char *const kinds[] = {ACTIONS(KIND_NAME) PARTS(KIND_NAME)};
    static const char *const fields[] = {FIELDS(FIELD_NAME)};
    fputs(kinds[op->kind], stream);
    for (int i = 0; i < FIELD_COUNT; i++)
        if (op->fields[i])
            fprintf(stream, " %s=%" PRId64, fields[i], op->fields[i]);
}

static const char *name_of_other(const struct op *op)
{
    return op->kind == OP_machine ? "threads"
           : op->kind == OP_fork  ? "beside"
           : op->kind == OP_group ? "done"
                                  : "cleanup";
}

static void print_block(const struct op *op, int indent, FILE *stream)
{
    for (; op; op = op->next) {
        fprintf(stream, "%*s", indent, "");
        op_print(op, stream);
        fputc('\n', stream);
        print_block(op->body, indent + 4, stream);
        if (op->other)
            fprintf(stream, "%*s  %s:\n", indent, "", name_of_other(op));
        print_block(op->other, indent + 4, stream);
    }
}

void program_print(const struct program *program, FILE *stream)
{
    print_block(program->machine, 0, stream);
}
