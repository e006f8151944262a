#include "render/text/text.h"

static void put_row(struct terminal *terminal, const char *name, uint64_t awake, uint64_t asleep, const char *remark) {
    put(terminal, PLAIN, "  %-18s %9s  %9s  ", name, SIZE(awake), asleep ? SIZE(asleep) : "");
    put_wrapped(terminal, DIM, terminal->width < 72 ? 4 : terminal->column, remark ? remark : "");
}

void render_shares(struct terminal *terminal, const struct report *report) {
    const struct shares *shares = &report->shares;
    if (!shares->list.count) return;
    end_line(terminal);
    put(terminal, BOLD, "%-20s", shares->is_one_moment ? "Who shares it" : "Each at its peak");
    put(terminal, DIM, " %9s  %9s", "awake", "asleep");
    end_line(terminal);
    FOR_EACH (share, shares->list) {
        char *kinds = describe_kinds(share->by_category);
        if (report->run.processes.count > 1)
            append_text(&kinds, "%spid %u", kinds ? "; " : "", share->process->header.pid);
        put_row(terminal, share->name, share->awake, share->asleep, kinds);
        free(kinds);
    }
    if (!shares->is_one_moment) return;
    put_row(terminal, "the rest", shares->rest, 0, "caches, contexts and others");
    put_row(terminal, "free", shares->free, 0, NULL);
}
