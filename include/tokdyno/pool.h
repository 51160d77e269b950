/* A pool that keeps released buffers for reuse, over any allocator.
 *
 * Threads: every function but tokdyno_pool_free may be called from any thread at any time, and a
 * buffer may be released by another thread than the one that acquired it.
 * Sizes are rounded up to a class: a multiple of 256 up to 2 KiB, and above that one of eight steps
 * to each doubling. A buffer so has less than 256 bytes or 12.5% more than was asked for. */
#ifndef TOKDYNO_POOL_H
#define TOKDYNO_POOL_H

#include <tokdyno/error.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TOKDYNO_POOL_ALIGNMENT 256
#define TOKDYNO_POOL_NO_CAP SIZE_MAX

/* The pool never reads or writes at `address`, so it may be a device's. Blocks may share an
 * address, as Vulkan's do in ggml. */
typedef struct {
    void *address;
    void *handle; /* the allocator's own, or NULL */
} tokdyno_block;

/* A pool makes one call at a time. The callbacks must not call that pool. */
typedef struct {
    bool (*allocate)(void *user, size_t bytes, tokdyno_block *block);
    void (*deallocate)(void *user, size_t bytes, tokdyno_block block);
    void *user;
    size_t alignment; /* what `allocate` promises. The pool asks for more to make up the rest */
} tokdyno_allocator;

/* The C library's heap. From 2 MiB up, it asks the system for huge pages. */
tokdyno_allocator tokdyno_host_allocator(void);

typedef struct tokdyno_pool tokdyno_pool;

/* A value to copy freely. The contents are whatever the last user left. */
typedef struct {
    void *data;      /* a multiple of TOKDYNO_POOL_ALIGNMENT */
    size_t capacity; /* usable from `data` on */
    void *handle;    /* that of the block that `data` lies in */
    struct {
        uint64_t pool, serial;
        uint32_t shelf, slot;
    } ticket; /* private */
} tokdyno_buffer;

/* Bytes are those of capacity. */
typedef struct {
    uint64_t allocations; /* acquisitions that the allocator served */
    uint64_t reuses;      /* acquisitions that the cache served */
    uint64_t failures;
    uint64_t available, in_use, peak_in_use; /* buffers; the peak is exact over all threads */
    uint64_t available_bytes, in_use_bytes, peak_in_use_bytes;
    double hit_rate; /* reuses / (allocations + reuses), and 0 before the first */
} tokdyno_pool_statistics;

/* The pool caches at most `cap_bytes`. Buffers in use do not count. */
tokdyno_pool *tokdyno_pool_new(tokdyno_allocator allocator, size_t cap_bytes, tokdyno_error *error);

/* Frees every buffer, those in use too. Accepts NULL. */
void tokdyno_pool_free(tokdyno_pool *pool);

/* A size of 0 gives the empty buffer, which is all zeros and counts in no statistic. So does a
 * failure. When the allocator fails, the pool frees its cache and tries once more before it
 * returns TOKDYNO_ERROR_MEMORY. A size above SIZE_MAX / 4 is a usage error, and frees nothing. */
bool tokdyno_pool_acquire(tokdyno_pool *pool, size_t size, tokdyno_buffer *buffer,
                          tokdyno_error *error);

/* Releasing the empty buffer does nothing. A buffer that is not this pool's, or was released
 * before, is a usage error and changes nothing, even if its memory has been acquired again.
 * To stay under the cap, the pool frees its largest other buffers. */
bool tokdyno_pool_release(tokdyno_pool *pool, tokdyno_buffer buffer, tokdyno_error *error);

/* Frees cached buffers, the largest first, until at most `keep_bytes` are left. */
void tokdyno_pool_trim(tokdyno_pool *pool, size_t keep_bytes);

/* Frees all cached buffers. Those in use, and the counts, stay. */
void tokdyno_pool_clear(tokdyno_pool *pool);

/* All figures are of one instant. */
tokdyno_pool_statistics tokdyno_pool_get_statistics(tokdyno_pool *pool);

#ifdef __cplusplus
}
#endif

#endif
