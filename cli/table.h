/* Aligned columns of escaped text on stdout. */
#ifndef REDLOCK_CLI_TABLE_H
#define REDLOCK_CLI_TABLE_H

#include <stddef.h>

#define TABLE_MAX_COLUMNS 12

typedef struct table {
    char **cells;
    size_t cell_count;
    size_t column_count;
    size_t widths[TABLE_MAX_COLUMNS];
} table;

/* `headings` ends with NULL. At most `row_count` rows may follow. */
table table_start(const char *const *headings, size_t row_count);

/* Adds the next cell, row by row. */
void table_add(table *rows, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_add_blanks(table *rows, size_t count);

/* Prints the table and frees it. */
void table_finish(table *rows);

#endif
