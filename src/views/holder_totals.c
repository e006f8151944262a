#include "views/holder_totals.h"

#include "state/module_path.h"

const char *const hold_keys[HOLDS] = {"reference", "view", "graph", "exception", "cycle", "native"};

static int largest_total_first(const void *a, const void *b) {
    const struct holder_total *first = a, *second = b;
    int order = COMPARE(second->bytes, first->bytes);
    return order ? order : strcmp(first->name, second->name);
}

static void add_block_to(struct holder_total *holder, const struct card_state *state, const struct block *block,
                         const bool *is_chosen) {
    const struct place *place = &state->places->of_stack[block->stack];
    holder->has_one_shape = !holder->count || (holder->has_one_shape && block->shape == holder->largest.shape);
    if (block->size > holder->largest.size) holder->largest = *block;
    holder->bytes += block->size;
    holder->count++;
    if (block->category == CATEGORY_ACTIVATIONS && (!holder->first_step || block->step < holder->first_step))
        holder->first_step = block->step;
    if (block->step < state->steps_begun || place->phase == PHASE_LOADING || place->is_old || !state->is_model_step)
        holder->old_bytes += block->size;
    if (is_chosen && is_chosen[place->site->index]) holder->chosen_bytes += block->size;
}

static struct holder_total empty_total(const struct holder *holder) {
    return (struct holder_total){
        holder->name,   holder->variable,  holder->detail, holder->how,          holder->flags,
        holder->viewed, holder->stored_at, holder->chain,  holder->others.items, .other_count = holder->others.count};
}

struct holder_totals total_by_holder(const struct card_state *state, const bool *is_chosen) {
    struct holder_totals list = {0};
    const struct census *census = state->census;
    if (!has_findings(census)) return list;
    FOR_EACH (holder, census->holders) PUSH(list.groups, empty_total(*holder));
    static const struct link unknown = {ROOT_UNKNOWN, "", "", "", false};
    const char *nothing =
        census->is_late ? "no variable, by the time the job ended" : "no Python object: only C++ holds it";
    PUSH(list.groups, (struct holder_total){nothing, nothing, "", HOLD_NATIVE, .chain = {&unknown, 1}});
    FOR_EACH (block, state->blocks) {
        const struct named_storage *storage = named_storage_of(state, block);
        if (!block->is_freed && (storage || census->state == CENSUS_WHOLE))
            add_block_to(storage ? &list.groups.items[storage->holder] : &LAST(list.groups), state, block, is_chosen);
    }
    SORT(list.groups, largest_total_first);
    while (list.groups.count && !LAST(list.groups).bytes) list.groups.count--;
    return list;
}

static int largest_row_first(const void *a, const void *b) {
    const struct module_row *first = a, *second = b;
    int order = COMPARE(second->bytes, first->bytes);
    return order ? order : strcmp(first->path, second->path);
}

struct module_rows find_module_rows(const struct card_state *state) {
    struct module_rows rows = {0};
    struct index {
        size_t row;
        UT_hash_handle hh;
    } *indices = NULL, *index;
    FOR_EACH (block, state->blocks) {
        const char *path = block->is_freed ? NULL : module_of_block(state, block);
        if (!path) continue;
        size_t length = block_part_length(path);
        HASH_FIND(hh, indices, path, length, index);
        if (!index) {
            index = NEW(struct index);
            index->row = rows.list.count;
            PUSH(rows.list, (struct module_row){.path = format_text("%.*s", (int)length, path)});
            HASH_ADD_KEYPTR(hh, indices, path, length, index);
        }
        rows.list.items[index->row].bytes += block->size;
        rows.list.items[index->row].by_category[block->category] += block->size;
    }
    HASH_FREE_ALL(indices);
    SORT(rows.list, largest_row_first);
    return rows;
}

void free_module_rows(struct module_rows *rows) {
    FOR_EACH (row, rows->list) free(row->path);
    free(rows->list.items);
}
