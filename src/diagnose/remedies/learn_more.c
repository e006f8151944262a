/* What to run when this trace cannot say enough. */
#include "diagnose/rule.h"
#include "sites/invocation.h"

REMEDY(run_fit, .purpose = TO_LEARN_MORE) {
    struct invocation invocation = read_invocation(&remedy->run->subject->catalog, PROPERTY_LAUNCHER);
    char *command = NULL;
    FOR_EACH (word, invocation.words) {
        char *quoted = shell_quoted(*word);
        append_text(&command, " %s", quoted);
        free(quoted);
    }
    char *text = format_text("To learn how large a card it needs, with no GPU: vramtrace fit --%s",
                             command && strlen(command) < 200 && !has_masked_words(&invocation) ? command : " COMMAND");
    free(command);
    free_invocation(&invocation);
    return text;
}

REMEDY(record_with_room, .purpose = TO_LEARN_MORE) {
    return format_text("Read the job's own message, and record it again in a folder with room: vramtrace run -o DIR");
}

REMEDY(copy_again, .purpose = TO_LEARN_MORE) {
    return format_text("If this is a copy, copy the trace again once the job has ended.");
}

REMEDY(record_history, .purpose = TO_LEARN_MORE) {
    return format_text("To see those, call torch.cuda.memory._record_memory_history() as the job starts, or record it: "
                       "vramtrace run -- COMMAND");
}

REMEDY(record_job, .price = PRICE_NONE) { return format_text("Record the job to see which: vramtrace run -- COMMAND"); }

REMEDY(read_ledger, .price = PRICE_NONE) { return format_text("Start with the largest row of the ledger below."); }

REMEDY(find_killer, .purpose = TO_LEARN_MORE) {
    return format_text(
        "Look for the sender: a scheduler's time or memory limit (sacct, kubectl describe), or the kernel's "
        "OOM killer (dmesg), which is about host RAM.");
}

REMEDY(find_sender, .purpose = TO_LEARN_MORE) {
    return format_text("Look for the sender: a user, a scheduler's time limit, or a launcher stopping its ranks.");
}

REMEDY(find_crash, .purpose = TO_LEARN_MORE) {
    return format_text("Find the crash: run with PYTHONFAULTHANDLER=1, or read the core dump.");
}
