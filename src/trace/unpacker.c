#include "trace/unpacker.h"
#include "base/read_ahead.h"

#include <string.h>
#include <zstd.h>

enum { RUN_SIZE = 256 << 10, SLOTS_WORTH_A_THREAD = 64 };

struct filled_run {
    struct unpacked unpacked;
    uint64_t slots_read;
    uint8_t bytes[TRACE_LONGEST_RECORD + RUN_SIZE]; /* with room in front for what was left unread */
};

#define DAMAGED "a compressed part is damaged"

struct unpacker {
    const struct trace_contents *contents;
    size_t next_passage;
    const struct passage *passage; /* NULL between two */
    uint32_t next_part;
    uint64_t left, slots_read;
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
    bool is_frame_done;       /* and its checksum was right */
    struct read_ahead *ahead; /* if there is one, all of the above is its thread's */
    uint8_t slot[TRACE_SLOT];
    struct filled_run run;
};

void (*on_trace_progress)(uint64_t done, uint64_t total);

static const char *read_next_part(struct unpacker *unpacker, uint8_t buffer[TRACE_SLOT]) {
    if (unpacker->next_part == unpacker->passage->piece.count) return "a compressed part is cut off";
    unpacker->slots_read++;
    ZSTD_inBuffer *input = &unpacker->input;
    input->pos = 0;
    input->src = read_part(unpacker->contents, unpacker->passage, unpacker->next_part++, buffer, &input->size);
    return input->src ? NULL : "the oldest events were dropped while they were being read";
}

static const char *begin_pack(struct unpacker *unpacker) {
    const struct piece *pack = &unpacker->passage->piece;
    if (pack->header.raw_size > (uint64_t)pack->count * TRACE_MAX_UNPACKED)
        return "a compressed part claims more than the limit of 16 MiB";
    if (!unpacker->context && !(unpacker->context = ZSTD_createDCtx())) return "there is no memory left";
    ZSTD_DCtx_reset(unpacker->context, ZSTD_reset_session_only);
    ZSTD_DCtx_setParameter(unpacker->context, ZSTD_d_windowLogMax, TRACE_MAX_WINDOW_LOG);
    unpacker->input = (ZSTD_inBuffer){0};
    unpacker->is_frame_done = false;
    unpacker->left = unpacker->passage->length;
    return NULL;
}

/* Until the output is full, or the frame ends. */
static const char *decompress(struct unpacker *unpacker, ZSTD_outBuffer *output) {
    while (output->pos < output->size && !unpacker->is_frame_done) {
        size_t before = output->pos;
        size_t result = ZSTD_decompressStream(unpacker->context, output, &unpacker->input);
        if (ZSTD_isError(result)) return DAMAGED;
        unpacker->is_frame_done = !result;
        bool is_starved = result && output->pos == before && unpacker->input.pos == unpacker->input.size;
        const char *problem = is_starved ? read_next_part(unpacker, unpacker->slot) : NULL;
        if (problem) return problem;
    }
    return NULL;
}

static const char *fill_run(struct unpacker *unpacker, ZSTD_outBuffer *output, bool ends_the_pack) {
    uint8_t byte;
    ZSTD_outBuffer surplus = {&byte, 1, 0};
    const char *problem = decompress(unpacker, output);
    if (!problem && ends_the_pack) problem = decompress(unpacker, &surplus);
    return !problem && (output->pos < output->size || surplus.pos) ? DAMAGED : problem;
}

static struct unpacked unpack_chunk(struct unpacker *unpacker, uint8_t buffer[RUN_SIZE]) {
    const struct slot_header *header = &unpacker->passage->piece.header;
    const char *problem = read_next_part(unpacker, buffer);
    unpacker->passage = NULL;
    if (problem) return (struct unpacked){.problem = problem};
    const uint8_t *bytes = unpacker->input.src;
    return (struct unpacked){.at = bytes, .end = bytes + unpacker->input.size, .begins = header};
}

static struct unpacked unpack_into(struct unpacker *unpacker, uint8_t buffer[RUN_SIZE]) {
    const struct trace_contents *contents = unpacker->contents;
    struct unpacked result = {.at = buffer};
    if (!unpacker->passage) {
        if (unpacker->next_passage == contents->passages.count) return (struct unpacked){.problem = contents->ending};
        unpacker->passage = &contents->passages.items[unpacker->next_passage++];
        unpacker->next_part = 0;
        result.begins = &unpacker->passage->piece.header;
        if (result.begins->kind == SLOT_CHUNK) return unpack_chunk(unpacker, buffer);
        result.problem = begin_pack(unpacker);
    }
    ZSTD_outBuffer output = {buffer, MINIMUM(RUN_SIZE, unpacker->left), 0};
    bool ends_the_pack =
        output.size == unpacker->left && unpacker->passage->length == unpacker->passage->piece.header.raw_size;
    if (!result.problem) result.problem = fill_run(unpacker, &output, ends_the_pack);
    if (result.problem) return (struct unpacked){.problem = result.problem};
    unpacker->left -= output.pos;
    result.end = buffer + output.pos;
    result.is_partial = unpacker->left > 0;
    if (!result.is_partial) unpacker->passage = NULL;
    return result;
}

static bool make_run(void *context, void *item) {
    struct unpacker *unpacker = context;
    struct filled_run *run = item;
    run->unpacked = unpack_into(unpacker, run->bytes + TRACE_LONGEST_RECORD);
    run->slots_read = unpacker->slots_read;
    return run->unpacked.at != NULL;
}

struct unpacker *new_unpacker(const struct trace_contents *contents) {
    struct unpacker *unpacker = reallocate(NULL, 1, sizeof *unpacker);
    memset(unpacker, 0, offsetof(struct unpacker, slot));
    unpacker->contents = contents;
    if (contents->extent == EXTENT_EVERYTHING && contents->slot_count >= SLOTS_WORTH_A_THREAD)
        unpacker->ahead = begin_read_ahead(make_run, unpacker, sizeof(struct filled_run));
    return unpacker;
}

struct unpacked unpack(struct unpacker *unpacker, const uint8_t *unread, size_t unread_size) {
    uint8_t kept[TRACE_LONGEST_RECORD];
    if (unread_size) memcpy(kept, unread, unread_size);
    struct filled_run *run = unpacker->ahead ? next_item(unpacker->ahead) : &unpacker->run;
    if (!unpacker->ahead) make_run(unpacker, run);
    if (on_trace_progress) on_trace_progress(run->slots_read * TRACE_SLOT, unpacker->contents->slot_count * TRACE_SLOT);
    struct unpacked result = run->unpacked;
    if (result.at && !result.begins)
        result.at = memcpy(run->bytes + TRACE_LONGEST_RECORD - unread_size, kept, unread_size);
    return result;
}

void free_unpacker(struct unpacker *unpacker) {
    if (!unpacker) return;
    end_read_ahead(unpacker->ahead);
    if (on_trace_progress) on_trace_progress(0, 0);
    ZSTD_freeDCtx(unpacker->context);
    free(unpacker);
}
