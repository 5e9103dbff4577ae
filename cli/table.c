#include "table.h"

#include "output.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    WIDEST_COLUMN = 48 /* a longer cell pushes its own row only */
};

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++) {
        count += ((unsigned char)*text & 0xc0) != 0x80;
    }
    return count;
}

table table_start(const char *const *headings, size_t row_count)
{
    table rows = {0};
    while (headings[rows.column_count] != NULL) {
        rows.column_count++;
    }
    rows.cells = cli_allocate((row_count + 1) * rows.column_count * sizeof(char *));
    for (size_t i = 0; i < rows.column_count; i++) {
        table_add(&rows, "%s", headings[i]);
    }
    return rows;
}

void table_add(table *rows, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = cli_format_list(format, arguments);
    va_end(arguments);
    char *cell = cli_escape(text[0] != '\0' ? text : "-");
    free(text);
    size_t *width = &rows->widths[rows->cell_count % rows->column_count];
    size_t characters = count_characters(cell);
    if (characters > *width && characters <= WIDEST_COLUMN) {
        *width = characters;
    }
    rows->cells[rows->cell_count++] = cell;
}

void table_add_blanks(table *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        table_add(rows, "-");
    }
}

void table_finish(table *rows)
{
    for (size_t i = 0; i < rows->cell_count; i++) {
        size_t column = i % rows->column_count;
        size_t characters = count_characters(rows->cells[i]);
        size_t padding = rows->widths[column] > characters ? rows->widths[column] - characters : 0;
        if (column + 1 == rows->column_count) {
            puts(rows->cells[i]);
        } else {
            printf("%s%*s", rows->cells[i], (int)padding + 2, "");
        }
        free(rows->cells[i]);
    }
    free(rows->cells);
}
