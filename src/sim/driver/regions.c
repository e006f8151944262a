/* Device addresses, and the index of every range that the driver knows.
 * The addresses lie in one inaccessible mapping, so they cost no RAM and the host faults on them, as it should. */
#include <search.h>
#include <sys/mman.h>

#include "sim/driver/driver.h"

/* A fixed place, because PyTorch breaks ties by address and every run should go the same way. */
#define SPACE_START ((void *)0x200000000000)
#define SPACE_BYTES ((size_t)32 << 40)

struct spare {
    char *base;
    size_t bytes;
    struct spare *next;
};

static char *space;
static size_t space_bytes, space_used;
static struct spare *gaps;       /* highest first */
static struct spare *spares[64]; /* with scattered addresses: freed ranges by power of two */
static void *index_root;

static void reserve_space(void) {
    for (size_t bytes = SPACE_BYTES; !space && bytes >= 64 * MEBIBYTE; bytes /= 2) {
        char *mapped = mmap(SPACE_START, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (mapped == MAP_FAILED) continue;
        madvise(mapped, bytes, MADV_DONTDUMP);
        space = (char *)round_up((uintptr_t)mapped, LARGE_PAGE);
        space_bytes = bytes - LARGE_PAGE;
    }
}

static int size_class(size_t bytes) { return 64 - __builtin_clzll(larger(bytes, SMALLEST_BLOCK) - 1); }

static char *take_scattered(size_t bytes) {
    int class = size_class(bytes);
    struct spare *spare = spares[class];
    if (spare) {
        char *base = spare->base;
        spares[class] = spare->next;
        free(spare);
        return base;
    }
    size_t span = (size_t)1 << class, start = round_up(space_used, smaller(span, 1024 * MEBIBYTE));
    if (start + span > space_bytes) return NULL;
    space_used = start + span;
    return space + start;
}

/* The highest gap that is large enough, as the kernel places mappings. */
static char *take_highest(size_t bytes) {
    for (struct spare **link = &gaps, *gap; (gap = *link); link = &gap->next) {
        if (gap->bytes < bytes) continue;
        char *base = gap->base + (gap->bytes -= bytes);
        if (!gap->bytes) {
            *link = gap->next;
            free(gap);
        }
        return base;
    }
    return NULL;
}

static void join_with_lower(struct spare *gap) {
    struct spare *lower = gap->next;
    if (!lower || lower->base + lower->bytes != gap->base) return;
    *gap = (struct spare){lower->base, lower->bytes + gap->bytes, lower->next};
    free(lower);
}

void addresses_give_back(char *base, size_t bytes) {
    struct spare *spare = NEW(struct spare), *higher = NULL, **link = &gaps;
    *spare = (struct spare){.base = base, .bytes = round_up(larger(bytes, 1), LARGE_PAGE)};
    if (sim_settings()->scatter_addresses) {
        LL_PREPEND(spares[size_class(bytes)], spare);
        return;
    }
    for (; *link && (*link)->base > base; link = &higher->next) higher = *link;
    LL_PREPEND(*link, spare);
    join_with_lower(spare);
    if (higher) join_with_lower(higher);
}

char *addresses_take(size_t bytes) {
    if (!space) {
        reserve_space();
        if (space && !sim_settings()->scatter_addresses) addresses_give_back(space, space_bytes);
    }
    if (bytes > space_bytes) return NULL;
    return sim_settings()->scatter_addresses ? take_scattered(bytes)
                                             : take_highest(round_up(larger(bytes, 1), LARGE_PAGE));
}

bool is_device_address(const char *address) { return (uintptr_t)address - (uintptr_t)space < space_bytes; }

/* Overlapping ranges compare as equal, so a search finds the region around any address. */
static int compare(const void *left, const void *right) {
    const struct region *a = left, *b = right;
    if ((uintptr_t)a->base + a->bytes <= (uintptr_t)b->base) return -1;
    return (uintptr_t)b->base + b->bytes <= (uintptr_t)a->base;
}

static void release(void *it) {
    struct region *region = it;
    tdelete(region, &index_root, compare);
    contents_forget(region->device, region->base, region->bytes);
    region->give_back(region);
}

struct region *region_create(enum region_type type, char *base, size_t bytes, int device, struct context *owner,
                             void (*give_back)(struct region *region)) {
    struct region *region = object_create(sizeof *region, REGION, owner, release);
    region->type = type;
    region->base = base;
    region->bytes = bytes;
    region->device = device;
    region->give_back = give_back;
    if (!tsearch(region, &index_root, compare)) abort();
    return region;
}

static void give_back_addresses(struct region *region) { addresses_give_back(region->base, region->bytes); }

struct region *region_borrow(size_t bytes, int device, struct context *owner) {
    char *base = addresses_take(bytes);
    return base ? region_create(BORROWED, base, bytes, device, owner, give_back_addresses) : NULL;
}

struct region *region_overlapping(const char *base, size_t bytes) {
    struct region key = {.base = (char *)base, .bytes = bytes};
    struct region **found = tfind(&key, &index_root, compare);
    return found ? *found : NULL;
}

struct region *region_starting_at(const char *base) {
    struct region *region = region_overlapping(base, 1);
    return region && region->base == base ? region : NULL;
}

static bool is_host_visible(const struct region *region) { return !is_device_address(region->base); }

/* A NULL region gives the answer for memory that CUDA does not know. */
static int describe(const struct region *region, char *address, int attribute, void *out) {
    static const struct region unknown = {.type = BORROWED, .device = -2};
    const struct region *r = region ? region : &unknown;
    const struct context *owner = r->object.owner;
    bool on_host = r->device == SIM_HOST;
    switch (attribute) {
    case POINTER_CONTEXT: *(void **)out = owner ? owner->object.handle : NULL; break;
    case POINTER_MEMORY_TYPE: *(int *)out = !region ? 0 : on_host ? MEMORY_HOST : MEMORY_DEVICE; break;
    case POINTER_ON_DEVICE: *(char **)out = region ? address : NULL; break;
    case POINTER_ON_HOST: *(char **)out = is_host_visible(r) ? address : NULL; break;
    case POINTER_BUFFER_ID: *(uint64_t *)out = (uintptr_t)r->object.handle; break;
    case POINTER_IS_MANAGED: *(int *)out = r->type == MANAGED; break;
    case POINTER_ORDINAL: *(int *)out = !on_host ? r->device : owner ? owner->device : 0; break;
    case POINTER_IPC_CAPABLE: *(int *)out = r->type == LINEAR; break;
    case POINTER_RANGE_START: *(char **)out = r->base; break;
    case POINTER_RANGE_SIZE: *(size_t *)out = r->bytes; break;
    case POINTER_MAPPED: *(int *)out = region != NULL; break;
    case POINTER_POOL: *(void **)out = r->type == POOLED ? ((struct object *)r->source)->handle : NULL; break;
    default: return NOT_SUPPORTED;
    }
    return OK;
}

CALL(cuPointerGetAttribute, void *out, int attribute, char *address) {
    ENTER(NEEDS_INIT);
    const struct region *region = region_overlapping(address, 1);
    if (!region || !out || (attribute == POINTER_ON_HOST && !is_host_visible(region))) return INVALID_VALUE;
    return describe(region, address, attribute, out);
}

CALL(cuPointerGetAttributes, unsigned count, const int *attributes, void **outs, char *address) {
    ENTER(NEEDS_INIT);
    const struct region *region = region_overlapping(address, 1);
    for (unsigned i = 0; i < count; i++) TRY(describe(region, address, attributes[i], outs[i]));
    return OK;
}

CALL(cuMemGetAddressRange_v2, char **base, size_t *bytes, char *address) {
    ENTER(NEEDS_CONTEXT);
    const struct region *region = region_overlapping(address, 1);
    if (!region) return INVALID_VALUE;
    if (base) *base = region->base;
    if (bytes) *bytes = region->bytes;
    return OK;
}
