/* The whole job, by physical card. */
#include "base/size.h"
#include "render/text.h"

static void put_process(struct terminal *terminal, const struct run *run, const struct process *process,
                        const struct device *device) {
    char *who = describe_process(run, process), *ending = describe_ending(process);
    put(terminal, process == run->subject && device == run->device ? BOLD : PLAIN, "    %s", who);
    pad_to(terminal, 24);

    char *text = !device
                     ? format_text("%s", ending)
                     : format_text("GPU %u: held %s, peak %s; %s", device->index,
                                   SIZE(own_bytes(shown_snapshot(device)->ledger)), SIZE(device->peak_in_use), ending);
    put_wrapped(terminal, PLAIN, 6, text);
    free(text);
    free(who);
    free(ending);
}

static void put_card(struct terminal *terminal, const struct run *run, const struct card *card) {
    const struct device *device = card->users.items[0].device;
    put(terminal, PLAIN, "  %s, card ", card->users.items[0].process->header.host);
    if (device->card >= 0)
        put(terminal, PLAIN, "%d", device->card);
    else
        put(terminal, PLAIN, "%.12s", device->uuid);
    put(terminal, PLAIN, " (%s)", SIZE(device->total));
    end_line(terminal);
    FOR_EACH (user, card->users) put_process(terminal, run, user->process, user->device);
}

void render_processes(struct terminal *terminal, const struct run *run) {
    end_line(terminal);
    put(terminal, BOLD, "The whole job");
    end_line(terminal);
    FOR_EACH (card, run->cards) put_card(terminal, run, card);
    bool has_heading = false;
    FOR_EACH (process, run->processes) {
        if (count_devices(*process)) continue;
        if (!has_heading) {
            put(terminal, PLAIN, "  on no card");
            end_line(terminal);
        }
        has_heading = true;
        put_process(terminal, run, *process, NULL);
    }
}
