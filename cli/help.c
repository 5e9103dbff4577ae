#include "client.h"
#include "command.h"

#include <stdio.h>
#include <string.h>

enum {
    HELP_COLUMN = 28
};

static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end != NULL ? end + 1 : NULL;
}

static void print_flags(const cli_flag *table)
{
    for (const cli_flag *flag = table; flag != NULL && flag->spellings != NULL; flag++) {
        int column = printf("  %s%s%s", flag->spellings, flag->value != NULL ? " " : "",
                            flag->value != NULL ? flag->value : "");
        if (column + 2 > HELP_COLUMN) {
            printf("\n");
            column = 0;
        }
        for (const char *line = flag->help; line != NULL; line = next_line(line)) {
            printf("%*s%.*s\n", HELP_COLUMN - column, "", (int)strcspn(line, "\n"), line);
            column = 0;
        }
    }
}

void cli_print_help(const cli_command *command)
{
    for (const char *line = command->usage; line != NULL; line = next_line(line)) {
        printf("%s redlock %s %.*s\n", line == command->usage ? "Usage:" : "      ", command->name,
               (int)strcspn(line, "\n"), line);
    }
    printf("\n%s\n\nOptions:\n", command->details);
    for (size_t i = 0; i < CLI_FLAG_TABLES; i++) {
        print_flags(command->flags[i]);
    }
    print_flags(cli_help_flags);
    printf("\nConnection:\n");
    print_flags(cli_connection_flags);
    printf("\nA DURATION is 500ms, 1.5s, 10m, 1h30m, 2d or bare seconds.\n");
}
