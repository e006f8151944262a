#include "state/card_state.h"

#include "sites/shapes.h"

struct usage_builder begin_usage(struct card_state *state, const struct places *places) {
    return (struct usage_builder){state, places, allocate(places->sites.count, sizeof(size_t))};
}

struct site_usage *usage_for(struct usage_builder *builder, uint32_t stack) {
    const struct site *site = builder->places->of_stack[stack].site;
    size_t *slot = &builder->slot_of_site[site->index];
    if (!*slot) {
        PUSH(builder->state->by_site, (struct site_usage){.site = site, .stack = stack});
        *slot = builder->state->by_site.count;
    }
    return &builder->state->by_site.items[*slot - 1];
}

struct site_usage *add_usage(struct usage_builder *builder, uint32_t stack, uint64_t bytes, enum category category) {
    struct site_usage *usage = usage_for(builder, stack);
    usage->bytes += bytes;
    usage->count++;
    usage->by_category[category] += bytes;
    builder->state->by_category[category] += bytes;
    RAISE(usage->largest, bytes);
    if (bytes >= usage->largest_by_category[category].bytes) {
        usage->largest_by_category[category].bytes = bytes;
        usage->largest_by_category[category].stack = stack;
    }
    return usage;
}

static int largest_first(const void *a, const void *b) {
    const struct site_usage *first = a, *second = b;
    int order = COMPARE(second->bytes, first->bytes);
    return order ? order : COMPARE(first->site->index, second->site->index);
}

void finish_usage(struct usage_builder *builder) {
    FOR_EACH (usage, builder->state->by_site)
        if (usage->bytes) usage->stack = usage->largest_by_category[main_category(usage->by_category)].stack;
    SORT(builder->state->by_site, largest_first);
    free(builder->slot_of_site);
}

static int segments_by_address(const void *a, const void *b) {
    return COMPARE(((const struct segment *)a)->address, ((const struct segment *)b)->address);
}

static int blocks_by_address(const void *a, const void *b) {
    return COMPARE(((const struct block *)a)->address, ((const struct block *)b)->address);
}

static void collect_segments(struct card_state *state, const struct driver_memory *memory, unsigned device) {
    /* Neighbouring pages are one segment, as in PyTorch's own snapshot. */
    FOR_EACH_RANGE (const struct mapping, page, &memory->mappings) {
        if (page->backing->account != ACCOUNT_SEGMENTS || page->backing->device != device) continue;
        struct segment *last = state->segments.count ? &LAST(state->segments) : NULL;
        bool is_expandable = !page->backing->is_lent;
        if (last && last->is_expandable && is_expandable && last->address + last->size == page->address) {
            last->size += page->size;
            RAISE(last->stream, page->origin.stream);
        } else {
            PUSH(state->segments, (struct segment){page->address, page->size, page->origin.stream, is_expandable,
                                                   page->backing->stack, .is_private = page->backing->is_private});
        }
    }
    for (const struct allocation *each = memory->allocations; each; each = each->hh.next)
        if (each->account == ACCOUNT_SEGMENTS && each->device == device && each->id.space == KEY_ADDRESS)
            PUSH(state->segments, (struct segment){.address = each->id.key,
                                                   .size = each->size,
                                                   .stream = each->origin.stream,
                                                   .stack = each->stack,
                                                   .is_private = each->is_private});
    SORT(state->segments, segments_by_address);
}

static void add_gap(struct segment *segment, uint64_t size) {
    segment->free += size;
    RAISE(segment->largest_free, size);
}

static void blame_pins(struct usage_builder *builder, struct segment *segment) {
    if (segment->is_private) usage_for(builder, segment->stack)->private_free += segment->free;
    if (!segment->block_count) {
        if (!segment->is_private) usage_for(builder, segment->stack)->idle += segment->size;
        return;
    }
    const struct block *blocks = builder->state->blocks.items + segment->first_block, *largest = blocks;
    double free_per_live_byte = (double)segment->free / (double)MAXIMUM(segment->size - segment->free, 1);
    for (const struct block *block = blocks; block < blocks + segment->block_count; block++) {
        usage_for(builder, block->stack)->pinned_free += (uint64_t)(free_per_live_byte * (double)block->size + 0.5);
        if (block->size > largest->size) largest = block;
    }
    segment->pinned_by = builder->places->of_stack[largest->stack].site;
}

void build_segments(struct usage_builder *builder, const struct driver_memory *memory, unsigned device) {
    struct card_state *state = builder->state;
    collect_segments(state, memory, device);
    SORT(state->blocks, blocks_by_address);
    const struct block *blocks = state->blocks.items;
    size_t next = 0;
    FOR_EACH (segment, state->segments) {
        uint64_t at = segment->address, end = segment->address + segment->size;
        while (next < state->blocks.count && blocks[next].address < at) next++;
        segment->first_block = next;
        for (; next < state->blocks.count && blocks[next].address < end; next++) {
            add_gap(segment, excess(blocks[next].address, at));
            at = blocks[next].address + blocks[next].size;
        }
        add_gap(segment, excess(end, at));
        segment->block_count = next - segment->first_block;
        blame_pins(builder, segment);
        state->cached_free += segment->free;
        if (segment->largest_free > state->largest_free) {
            state->largest_free = segment->largest_free;
            state->roomiest = segment;
        }
    }
}

const char *module_of_block(const struct card_state *state, const struct block *block) {
    if (!has_findings(state->census)) return NULL;
    const struct named_storage *storage = named_storage_of(state, block);
    if (storage && *storage->module) return storage->module;
    return find_module_path(state->census, state->places->catalog, block->instance,
                            state->places->of_stack[block->stack].module_class);
}

uint64_t module_traits_of(const struct card_state *state, const struct block *block) {
    const char *class = state->places->of_stack[block->stack].module_class;
    const struct module_path_record *module =
        has_findings(state->census) ? find_module(state->census, state->places->catalog, block->instance, class) : NULL;
    return module ? module->traits : 0;
}

const struct holder *holder_of_block(const struct card_state *state, const struct block *block) {
    const struct named_storage *storage = block->is_freed ? NULL : named_storage_of(state, block);
    return storage ? state->census->holders.items[storage->holder] : NULL;
}

const char *dtype_of_block(const struct card_state *state, const struct block *block) {
    if (block->shape) return dtype_name(shape_of(state->places->catalog, block->shape)->dtype);
    const struct named_storage *storage = named_storage_of(state, block);
    return storage && *storage->dtype ? storage->dtype : NULL;
}

enum category main_category(const uint64_t by_category[CATEGORIES]) {
    enum category most = CATEGORY_OTHER;
    for (enum category category = 0; category < CATEGORIES; category++)
        if (by_category[category] > by_category[most]) most = category;
    return most;
}

void free_card_state(struct card_state *state) {
    free(state->card.neighbours.items);
    free(state->by_site.items);
    free(state->segments.items);
    free(state->blocks.items);
    free(state->direct.items);
    free(state->sleeping.items);
}
