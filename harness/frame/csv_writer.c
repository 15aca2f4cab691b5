#include "frame/csv_writer.h"
#include "frame/report.h"

#include <csv.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool csv_spells_missing(const char *text)
{
    static const char *const spellings[] = {"NA", "NaN", "nan", "<NA>", "#N/A"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (*text == *spellings[i] && !strcmp(text, spellings[i]))
            return true;
    return false;
}

static void print_text(FILE *line, const char *text)
{
    char guarded[520];
    bool guard = (*text && strchr(CSV_GUARDED_STARTS, *text)) || csv_spells_missing(text);
    (void)snprintf(guarded, sizeof guarded, "%s%s", guard ? "'" : "", text);
    /* Semicolons and tabs are quoted too: some spreadsheets split on them. */
    if (strpbrk(text, ",\"\r\n;\t") || (*text && (*text == ' ' || text[strlen(text) - 1] == ' ')))
        (void)csv_fwrite(line, guarded, strlen(guarded));
    else
        (void)fputs(guarded, line);
}

static bool write_whole(struct csv_writer *writer, const char *text, size_t size, lw_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(writer->fd, text + done, size - done);
        if (written < 0) {
            int cause = errno;
            bool whole =
                !done || ftruncate(writer->fd, lseek(writer->fd, 0, SEEK_CUR) - (off_t)done) == 0;
            return failure(error, "cannot write %s: %s; %s", writer->path, strerror(cause),
                           whole ? "the rows before this one are whole" : "its last row is cut");
        }
        done += (size_t)written;
    }
    return true;
}

/* A NULL row is the header. */
bool csv_writer_add(struct csv_writer *writer, const struct row *row, lw_error *error)
{
    char *text;
    size_t size;
    FILE *line = must(open_memstream(&text, &size));
    const char *separator = "";
    char column[COLUMN_NAME_SIZE];
    for (const char *rest = writer->columns; next_column(&rest, column); separator = ",") {
        (void)fputs(separator, line);
        if (row && row_is_numeric(row, column))
            (void)fputs(row_text(row, column), line);
        else
            print_text(line, row ? row_text(row, column) : column);
    }
    (void)fputc('\n', line);
    bool written = fclose(line) == 0 ? write_whole(writer, text, size, error)
                                     : failure(error, "out of memory");
    free(text);
    return written;
}

bool csv_is_standard_output(const char *path)
{
    return path && (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"));
}

static int open_for_results(const char *path, bool overwrite)
{
    if (csv_is_standard_output(path))
        return dup(STDOUT_FILENO);
    /* A pipe, a terminal or an empty file has nothing to lose. */
    struct stat found;
    bool harmless = stat(path, &found) == 0 && (!S_ISREG(found.st_mode) || found.st_size == 0);
    int mode = harmless ? 0 : overwrite ? O_CREAT | O_TRUNC : O_CREAT | O_EXCL;
    return open(path, O_WRONLY | O_CLOEXEC | mode, 0666);
}

bool csv_writer_open(struct csv_writer *writer, const char *path, const char *columns,
                     bool overwrite, lw_error *error)
{
    *writer = (struct csv_writer){path, columns, open_for_results(path, overwrite)};
    if (writer->fd < 0 && errno == EEXIST)
        return failure(error, "%s exists; choose another name, or add --overwrite", path);
    if (writer->fd < 0)
        return failure(error, "cannot create %s: %s", path, strerror(errno));
    if (csv_writer_add(writer, NULL, error))
        return true;
    (void)close(writer->fd);
    return false;
}

bool csv_writer_close(struct csv_writer *writer, lw_error *error)
{
    return close(writer->fd) == 0 ||
           failure(error, "cannot write %s: %s", writer->path, strerror(errno));
}
