/* gzip [--check] <INPUT >OUTPUT: a parallel gzip, as a pipeline on the default configuration.
 * --check, for an INPUT that is a file, keeps the output and checks that it expands to the input.
 *
 * The method is that of Mark Adler's pigz: each block is deflated by itself, with the end of the
 * block before as its dictionary, and padded to a whole byte so that the pieces can be joined. */
#include <laneway/laneway.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { LEVEL = 6, BLOCK = 128 << 10, DICTIONARY = 32 << 10, WINDOW = 8 };

struct block {
    uInt dictionary_size, size, packed_size;
    uLong crc;
    Bytef dictionary[DICTIONARY], data[BLOCK];
    Bytef packed[BLOCK + BLOCK / 8]; /* deflate adds much less than that */
};

/* The source and the ordered stage each see one block at a time, so their halves need no lock. */
struct stream {
    FILE *in;
    uInt dictionary_size;
    Bytef dictionary[DICTIONARY];

    FILE *out;
    uLong crc, size;
};

static lw_result read_block(void *arg) /* on io */
{
    struct stream *stream = arg;
    struct block *block = malloc(sizeof *block);
    if (!block)
        return lw_fail(LW_NO_MEMORY, NULL);
    block->size = (uInt)fread(block->data, 1, BLOCK, stream->in);
    if (block->size == 0 || ferror(stream->in)) {
        int error = errno;
        free(block);
        return ferror(stream->in) ? lw_fail(error, "reading: %s", strerror(error))
                                  : lw_ok(NULL, NULL);
    }
    block->dictionary_size = stream->dictionary_size;
    memcpy(block->dictionary, stream->dictionary, stream->dictionary_size);
    stream->dictionary_size = block->size < DICTIONARY ? block->size : DICTIONARY;
    memcpy(stream->dictionary, block->data + block->size - stream->dictionary_size,
           stream->dictionary_size);
    return lw_ok(block, free);
}

static lw_result pack_block(void *item, void *arg) /* on compute, side by side */
{
    (void)arg;
    struct block *block = item;
    z_stream zlib = {.next_in = block->data,
                     .avail_in = block->size,
                     .next_out = block->packed,
                     .avail_out = sizeof block->packed};
    if (deflateInit2(&zlib, LEVEL, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return lw_fail(LW_NO_MEMORY, NULL);
    bool packed = deflateSetDictionary(&zlib, block->dictionary, block->dictionary_size) == Z_OK &&
                  deflate(&zlib, Z_SYNC_FLUSH) == Z_OK && zlib.avail_out > 0;
    block->packed_size = (uInt)zlib.total_out;
    deflateEnd(&zlib);
    block->crc = crc32(0, block->data, block->size);
    return packed ? lw_ok(block, NULL) : lw_fail(LW_INVALID, "deflate failed");
}

static lw_result write_block(void *item, void *arg) /* on io, in order */
{
    const struct block *block = item;
    struct stream *stream = arg;
    stream->crc = crc32_combine(stream->crc, block->crc, block->size);
    stream->size += block->size;
    if (fwrite(block->packed, 1, block->packed_size, stream->out) != block->packed_size)
        return lw_fail(errno, "writing: %s", strerror(errno));
    return lw_ok(NULL, NULL);
}

/* An empty last block, and then the CRC and the size, low byte first. */
static bool write_trailer(const struct stream *stream)
{
    Bytef trailer[10] = {3, 0};
    for (int i = 0; i < 4; i++) {
        trailer[2 + i] = (Bytef)(stream->crc >> 8 * i);
        trailer[6 + i] = (Bytef)(stream->size >> 8 * i);
    }
    if (fwrite(trailer, sizeof trailer, 1, stream->out) == 1 && fflush(stream->out) == 0)
        return true;
    perror("gzip: writing");
    return false;
}

static bool pack(lw_runtime *runtime, FILE *in, FILE *out)
{
    static const Bytef header[10] = {0x1f, 0x8b, Z_DEFLATED, [9] = 3};
    if (!out || fwrite(header, sizeof header, 1, out) != 1) {
        perror("gzip: writing");
        return false;
    }
    struct stream stream = {.in = in, .out = out};
    lw_lane *io = lw_lane_get(runtime, "io");
    lw_stage stages[] = {{lw_lane_get(runtime, "compute"), pack_block, .in_order = false},
                         {io, write_block, .in_order = true}};
    lw_later *done = lw_pipeline(io, read_block, stages, 2, WINDOW, &stream, NULL);
    lw_result result = {0};
    bool succeeded = lw_await(done, LW_FOREVER, &result) == LW_OK && !result.error;
    if (!succeeded)
        fprintf(stderr, "gzip: %s\n", lw_result_message(result));
    lw_unref(done);
    return succeeded && write_trailer(&stream);
}

static bool expands_to(FILE *packed, FILE *original)
{
    bool same = fseek(original, 0, SEEK_SET) == 0 && lseek(fileno(packed), 0, SEEK_SET) == 0;
    gzFile expanded = gzdopen(dup(fileno(packed)), "rb");
    for (int byte = 0; same && byte != EOF;) {
        byte = getc(original);
        same = expanded && gzgetc(expanded) == byte;
    }
    int error = Z_OK;
    gzerror(expanded, &error);
    same = gzclose(expanded) == Z_OK && error == Z_OK && same;
    puts(same ? "the output expands to the input" : "the output does NOT expand to the input");
    return same;
}

int main(int argc, char **argv)
{
    bool checks = argc == 2 && strcmp(argv[1], "--check") == 0;
    if (argc > 1 && !checks) {
        fputs("usage: gzip [--check] <INPUT >OUTPUT\n", stderr);
        return EXIT_FAILURE;
    }
    lw_error error;
    lw_runtime *runtime = lw_open(NULL, &error);
    if (!runtime) {
        fprintf(stderr, "gzip: %s\n", error.message);
        return EXIT_FAILURE;
    }
    FILE *out = checks ? tmpfile() : stdout;
    bool right = pack(runtime, stdin, out) && (!checks || expands_to(out, stdin));
    if (checks && out)
        fclose(out);
    return lw_close(runtime) == LW_OK && right ? EXIT_SUCCESS : EXIT_FAILURE;
}
