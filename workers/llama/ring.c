#include "ring.h"

#include "host.h"

#include <sys/mman.h>
#include <unistd.h>

bool map_ring(ring *mapped, size_t period, size_t length) {
    *mapped = (ring){0};
    int file = create_shared_memory(period);
    if (file < 0) {
        return false;
    }
    char *start = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool ok = start != MAP_FAILED;
    if (ok) {
        *mapped = (ring){start, period, length};
    }
    for (size_t at = 0; ok && at < length; at += period) {
        ok = mmap(start + at, length - at < period ? length - at : period, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
    }
    close(file);
    return ok;
}

void unmap_ring(ring *mapped) {
    if (mapped->start) {
        munmap(mapped->start, mapped->length);
    }
    *mapped = (ring){0};
}

void touch_pages(const char *start, size_t length) {
    size_t step = page_size();
    for (size_t at = 0; at < length; at += step) {
        (void)((const volatile char *)start)[at];
    }
}
