/* Workspaces' sizes pass through here, to be corrected by a real run and noted in a trial's trace. Those of batch norm
 * and CTC loss do not. */
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "sim/libraries/library.h"
#include "sim/probe/probe.h"

uint64_t problem_key(const char *name, const int64_t *numbers, size_t count) {
    uint64_t key = hash_bytes(name, strlen(name));
    for (size_t i = 0; i < count; i++) key = hash_mix(key, (uint64_t)numbers[i]);
    return key;
}

static uint64_t distance(const struct lesson *lesson, const struct workspace *workspace) {
    uint64_t a = lesson->operand_bytes, b = workspace->operand_bytes;
    return larger(a, b) - smaller(a, b);
}

static const struct lesson *nearest_lesson(const struct workspace *workspace) {
    const struct lessons *lessons = &sim_settings()->card;
    const struct lesson *nearest = NULL;
    for (const struct lesson *each = lessons->workspaces; each < lessons->workspaces + lessons->count; each++)
        if (each->problem == workspace->problem && each->plan == workspace->plan &&
            (!nearest || distance(each, workspace) < distance(nearest, workspace)))
            nearest = each;
    return nearest;
}

static uint64_t scaled(uint64_t bytes, uint64_t to, uint64_t from) {
    double product = from ? (double)bytes * (double)to / (double)from : 0;
    return product < 0x1p62 ? (uint64_t)product : UINT64_C(1) << 62;
}

/* To another batch, erring high. A smaller one keeps whatever part of our own figure does not shrink with it. */
static uint64_t carry_over(const struct lesson *lesson, const struct workspace *workspace) {
    if (lesson->real_bytes <= lesson->our_bytes) return workspace->bytes;
    uint64_t bytes = scaled(lesson->real_bytes, workspace->operand_bytes, lesson->operand_bytes);
    if (workspace->operand_bytes < lesson->operand_bytes)
        bytes =
            larger(bytes, smaller(scaled(lesson->real_bytes, workspace->bytes, lesson->our_bytes), lesson->real_bytes));
    return larger(workspace->bytes, round_up(bytes, 256));
}

static struct workspace corrected(const struct workspace *workspace) {
    struct workspace result = *workspace;
    const struct lesson *lesson = nearest_lesson(workspace);
    if (!lesson) return result;
    bool is_same = !distance(lesson, workspace) && lesson->our_bytes == workspace->bytes;
    result.bytes = is_same ? lesson->real_bytes : carry_over(lesson, workspace);
    result.is_estimate &= !is_same;
    result.may_be_more -= is_same ? result.may_be_more : smaller(result.may_be_more, result.bytes - workspace->bytes);
    return result;
}

static size_t note(const struct workspace *workspace, bool has_run) {
    struct workspace given = corrected(workspace);
    if (!vramtrace_probe_note) return given.bytes;
    char text[160];
    snprintf(text, sizeof text, WORKSPACE_NOTE, (unsigned)given.kind, given.problem, given.plan, given.operand_bytes,
             (unsigned)given.is_estimate, given.may_be_more, (unsigned)has_run);
    vramtrace_probe_note(text, given.bytes);
    return given.bytes;
}

size_t workspace_offer(const struct workspace *workspace) { return corrected(workspace).bytes; }
void workspace_ran(const struct workspace *workspace) { note(workspace, true); }
size_t workspace_size(const struct workspace *workspace) { return note(workspace, false); }
