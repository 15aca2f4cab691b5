#include "compare/sheet.h"
#include "frame/names.h"

#include <csv.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* At least half of it lies ahead of the line being read, until the file ends. */
#define BUFFER_SIZE ((size_t)8 * SHEET_MOST_ROW_BYTES)

#define PARSER_OPTIONS (CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL | CSV_REPALL_NL)

struct parse {
    struct sheet sheet;
    const struct sheet_reader *reader;
    lw_error *error;
    struct csv_parser parser;
    bool failed, has_header, in_header, has_content;
    size_t fed;  /* bytes of this row given to the parser */
    size_t used; /* of text */
    char text[SHEET_MOST_ROW_BYTES + SHEET_MOST_COLUMNS];
    char buffer[BUFFER_SIZE + 1];
};

struct line {
    const char *text; /* after any byte-order mark */
    size_t size;      /* with its end */
};

static struct line line_at(const char *text)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    text += strncmp(text, byte_order_mark, 3) ? 0 : 3;
    size_t size = strcspn(text, "\r\n");
    size += text[size] == '\r';
    size += text[size] == '\n';
    return (struct line){text, size};
}

/* Column names hold none of these, so in a header the commonest is the separator. */
static char commonest_separator(struct line line)
{
    size_t most = 0;
    char separator = ',';
    for (const char *candidate = ",;\t|"; *candidate; candidate++) {
        size_t count = 0;
        for (size_t i = 0; i < line.size; i++)
            count += line.text[i] == *candidate;
        if (count > most) {
            most = count;
            separator = *candidate;
        }
    }
    return separator;
}

static bool has_cell(struct line line, char separator, const char *column)
{
    char cell[16];
    size_t length = 0;
    for (size_t i = 0; i <= line.size; i++) {
        if (i == line.size || line.text[i] == separator) {
            cell[length] = '\0';
            if (names_match(cell, column))
                return true;
            length = 0;
        } else if (!strchr("\"\r\n ", line.text[i]) && length + 1 < sizeof cell) {
            cell[length++] = line.text[i];
        }
    }
    return false;
}

/* Its separator if the line is a header, and otherwise 0. Titles need not be CSV, and a joined file
 * may have another separator, so this is decided before the parser sees the line. */
static char header_separator(struct line line)
{
    if (!memmem(line.text, line.size, "ormat", 5) && !memmem(line.text, line.size, "ORMAT", 5))
        return 0;
    char separator = commonest_separator(line);
    return (char)(has_cell(line, separator, "format") && has_cell(line, separator, "kind")
                      ? separator
                      : 0);
}

static void end_cell(void *text, size_t size, void *arg)
{
    struct parse *parse = arg;
    struct sheet *sheet = &parse->sheet;
    if (parse->failed)
        return;
    if (sheet->cell_count == SHEET_MOST_COLUMNS) {
        if (size) /* a spreadsheet may pad each row to the width of the sheet */
            parse->failed = !failure(parse->error, "more than %d columns", SHEET_MOST_COLUMNS);
        return;
    }
    char *cell = parse->text + parse->used;
    memcpy(cell, text, size + 1);
    parse->used += size + 1;
    sheet->cells[sheet->cell_count++] = cell;
    parse->has_content |= size > 0;
}

static void end_row(int terminator, void *arg)
{
    (void)terminator;
    struct parse *parse = arg;
    const struct sheet_reader *reader = parse->reader;
    if (!parse->failed && parse->has_content)
        parse->failed = !(parse->in_header ? reader->header
                                           : reader->row)(&parse->sheet, reader->arg, parse->error);
    parse->sheet.cell_count = parse->used = parse->fed = 0;
    parse->has_content = parse->in_header = false;
}

static int is_space(unsigned char c)
{
    return c == ' ';
}

static void learn_from_cell(void *text, size_t size, void *sheet)
{
    (void)size;
    sheet_learn_from(sheet, text);
}

/* The first rows may have only numbers such as 1,234, so those that follow are asked too. */
static void look_for_decimal_mark(struct sheet *sheet, const char *rows)
{
    struct csv_parser parser;
    (void)csv_init(&parser, CSV_APPEND_NULL);
    csv_set_delim(&parser, (unsigned char)sheet->separator);
    sheet->decimal_mark = 0;
    for (struct line line = line_at(rows);
         line.size && line.text[line.size] && !sheet->decimal_mark && !header_separator(line);
         line = line_at(line.text + line.size))
        (void)csv_parse(&parser, line.text, line.size, learn_from_cell, NULL, sheet);
    csv_free(&parser);
}

static bool feed(struct parse *parse, struct line line)
{
    if (++parse->sheet.line > SHEET_MOST_LINES)
        return failure(parse->error, "more than %d lines; split the file", SHEET_MOST_LINES);
    if (parse->fed + line.size > SHEET_MOST_ROW_BYTES)
        return failure(parse->error, "a row is longer than %d bytes; is a quote left open?",
                       SHEET_MOST_ROW_BYTES);
    char separator = (char)(parse->fed ? 0 : header_separator(line));
    if (separator) {
        parse->has_header = parse->in_header = true;
        parse->sheet.separator = separator;
        csv_set_delim(&parse->parser, (unsigned char)separator);
        look_for_decimal_mark(&parse->sheet, line.text + line.size);
    }
    if (!parse->has_header)
        return true;
    parse->fed += line.size;
    if (csv_parse(&parse->parser, line.text, line.size, end_cell, end_row, parse) == line.size ||
        parse->failed)
        return !parse->failed;
    return failure(parse->error, csv_error(&parse->parser) == CSV_EPARSE
                                     ? "a stray quote; quote the whole cell, and double it"
                                     : "out of memory");
}

static bool feed_file(struct parse *parse, FILE *file)
{
    char *buffer = parse->buffer;
    for (size_t at = 0, end = 0;;) {
        if (end - at < BUFFER_SIZE / 2 && !feof(file)) {
            memmove(buffer, buffer + at, end -= at);
            at = 0;
            end += fread(buffer + end, 1, BUFFER_SIZE - end, file);
            buffer[end] = '\0';
            if (ferror(file))
                return failure(parse->error, "%s", strerror(errno));
            if (strlen(buffer) < end)
                return failure(parse->error, "this is not UTF-8 text (UTF-16, or a workbook?); "
                                             "save it as CSV in UTF-8");
        }
        if (at == end || (!parse->has_header && parse->sheet.line == SHEET_MOST_TITLE_LINES))
            break;
        struct line line = line_at(buffer + at);
        if (!feed(parse, line))
            return false;
        at = (size_t)(line.text + line.size - buffer);
    }
    if (csv_fini(&parse->parser, end_cell, end_row, parse) != 0)
        return failure(parse->error, "the file ends inside a quoted cell");
    return !parse->failed;
}

bool sheet_read(FILE *file, const char *name, const struct sheet_reader *reader, lw_error *error)
{
    struct parse *parse = must(calloc(1, sizeof *parse));
    parse->sheet.separator = ',';
    parse->reader = reader;
    parse->error = error;
    (void)csv_init(&parse->parser, PARSER_OPTIONS);
    csv_set_space_func(&parse->parser, is_space);

    bool read = feed_file(parse, file);
    if (!read && parse->sheet.line)
        failure(error, "%s:%zu: %s", name, parse->sheet.line, error->message);
    else if (!read)
        failure(error, "%s: %s", name, error->message);
    else if (!parse->has_header)
        read = failure(error, "%s: %s", name,
                       parse->sheet.line ? "no header with the columns \"format\" and \"kind\"; "
                                           "give a file that harness --csv wrote"
                                         : "the file is empty");
    csv_free(&parse->parser);
    free(parse);
    return read;
}
