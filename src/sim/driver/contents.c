/* What device memory reads back as.
 *
 * Bytes that were copied or set there can be read back until the next kernel runs on that device. Everything else is
 * zero. We cannot tell what a kernel would have written, and a caching allocator reuses addresses without telling
 * CUDA, so any longer memory could hand one tensor's value to another. */
#include "sim/driver/driver.h"

#define PAGE ((size_t)4096)
#define LARGEST_KEPT (4 * MEBIBYTE)
#define MOST_PAGES (16 * MEBIBYTE / PAGE)

struct page {
    const char *base;
    UT_hash_handle hh;
    char bytes[PAGE];
};

static struct page *pages[SIM_HOST + 1]; /* by device, least recently written first */

static const char *page_base(const char *address) { return address - (uintptr_t)address % PAGE; }

static struct page *find_page(int device, const char *base) {
    struct page *page;
    HASH_FIND_PTR(pages[device], &base, page);
    return page;
}

static struct page *page_to_write(int device, const char *base) {
    struct page *page = find_page(device, base);
    if (!page && HASH_COUNT(pages[device]) >= MOST_PAGES) page = pages[device];
    if (page)
        HASH_DEL(pages[device], page);
    else
        page = NEW(struct page);
    if (page->base != base) memset(page->bytes, 0, PAGE);
    page->base = base;
    HASH_ADD_PTR(pages[device], base, page);
    return page;
}

/* Copies the part of a page that lies within a range to the same place in `out`, or zeroes it if `out` is NULL. */
static void visit_page(struct page *page, const char *base, size_t bytes, char *out) {
    const char *start = page->base > base ? page->base : base;
    const char *end = page->base + PAGE < base + bytes ? page->base + PAGE : base + bytes;
    if (start >= end) return;
    char *kept = page->bytes + (start - page->base);
    if (out)
        memcpy(out + (start - base), kept, (size_t)(end - start));
    else
        memset(kept, 0, (size_t)(end - start));
}

static void visit_range(int device, const char *base, size_t bytes, char *out) {
    if (bytes / PAGE >= HASH_COUNT(pages[device])) {
        for (struct page *page = pages[device]; page; page = page->hh.next) visit_page(page, base, bytes, out);
        return;
    }
    for (const char *at = page_base(base); at < base + bytes; at += PAGE) {
        struct page *page = find_page(device, at);
        if (page) visit_page(page, base, bytes, out);
    }
}

void contents_forget(int device, const char *base, size_t bytes) { visit_range(device, base, bytes, NULL); }

void contents_kernel_ran(int device) {
    if (sim_state()->limit != LIMIT_NONE) sim_state()->limit = LIMIT_NONE; /* the job has got past it */
    if (sim_settings()->keep_values) return;
    struct page *page = pages[device];
    HASH_CLEAR(hh, pages[device]);
    for (struct page *next; page; page = next) {
        next = page->hh.next;
        free(page);
    }
}

/* A page that has never been written takes no RAM, so a job can move a card's worth of zeros to the host. */
static void zero_sparingly(char *out, size_t bytes) {
    static const char zeros[PAGE];
    for (size_t done = 0, part; done < bytes; done += part) {
        part = smaller(bytes - done, PAGE - (uintptr_t)(out + done) % PAGE);
        if (memcmp(out + done, zeros, part) != 0) memset(out + done, 0, part);
    }
}

static void load(int device, char *out, const char *from, size_t bytes) {
    zero_sparingly(out, bytes);
    visit_range(device, from, bytes, out);
}

static void store(int device, const char *to, const char *from, size_t bytes) {
    for (size_t done = 0, part; done < bytes; done += part) {
        size_t offset = (uintptr_t)(to + done) % PAGE;
        part = smaller(bytes - done, PAGE - offset);
        memcpy(page_to_write(device, page_base(to + done))->bytes + offset, from + done, part);
    }
}

enum { ON_HOST = -1 };

/* Checks that a range is all there, and finds where it is. It may span mappings that lie side by side. */
static int locate(const char *base, size_t bytes, int *device) {
    *device = ON_HOST;
    if (!base || bytes > UINTPTR_MAX - (uintptr_t)base) return INVALID_VALUE;
    if (!is_device_address(base)) return OK;
    for (const char *at = base; at < base + bytes;) {
        const struct region *region = region_overlapping(at, 1);
        if (!region || (at != base && region->type != MAPPED)) return INVALID_VALUE;
        *device = region->device;
        at = region->base + region->bytes;
    }
    return OK;
}

bool contents_are_made_up(const char *to, const char *from, size_t bytes) {
    int target, source;
    if (!bytes || locate(to, bytes, &target) || locate(from, bytes, &source)) return false;
    return target == ON_HOST && source != ON_HOST && !find_page(source, page_base(from));
}

int contents_copy(char *to, const char *from, size_t bytes) {
    if (!bytes) return OK;
    int target, source;
    TRY(locate(to, bytes, &target));
    TRY(locate(from, bytes, &source));
    if (target == ON_HOST) {
        if (source == ON_HOST)
            memmove(to, from, bytes);
        else
            load(source, to, from, bytes);
    } else if (bytes > LARGEST_KEPT || (source != ON_HOST && !pages[source])) {
        contents_forget(target, to, bytes);
    } else if (source == ON_HOST) {
        store(target, to, from, bytes);
    } else {
        char *buffer = sim_allocate(bytes);
        load(source, buffer, from, bytes);
        store(target, to, buffer, bytes);
        free(buffer);
    }
    return OK;
}

int contents_fill(char *to, const void *pattern, size_t pattern_bytes, size_t count) {
    size_t bytes = times(pattern_bytes, count);
    if (!bytes) return OK;
    int target;
    TRY(locate(to, bytes, &target));
    if (target != ON_HOST && (bytes > LARGEST_KEPT || memcmp(pattern, &(uint32_t){0}, pattern_bytes) == 0)) {
        contents_forget(target, to, bytes);
        return OK;
    }
    char *buffer = target == ON_HOST ? to : sim_allocate(bytes);
    for (size_t i = 0; i < count; i++) memcpy(buffer + i * pattern_bytes, pattern, pattern_bytes);
    if (target == ON_HOST) return OK;
    store(target, to, buffer, bytes);
    free(buffer);
    return OK;
}
