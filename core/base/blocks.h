/* Small objects of three sizes, kept for reuse so that a steady load does not call malloc. Any
 * thread may free what another allocated. */
#ifndef LW_BASE_BLOCKS_H
#define LW_BASE_BLOCKS_H

#include <stddef.h>

enum lw_block_class { LW_SMALL_BLOCK, LW_MEDIUM_BLOCK, LW_LARGE_BLOCK, LW_BLOCK_CLASSES };

/* Each fills a chunk of glibc's malloc exactly. */
enum { LW_SMALL_BLOCK_SIZE = 104, LW_MEDIUM_BLOCK_SIZE = 136, LW_LARGE_BLOCK_SIZE = 216 };

/* One thread's spare blocks of one class. */
struct lw_spares {
    struct lw_spare *loose, *full_magazine;
    unsigned loose_count;
};

/* Uninitialised; NULL without memory. */
void *lw_block_alloc(enum lw_block_class size);
void lw_block_free(void *block, enum lw_block_class size);

/* Gives up this thread's spare blocks; trim frees those that threads share, too. */
void lw_blocks_flush(void);
void lw_blocks_trim(void);

#endif
