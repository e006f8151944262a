#include "trial/output.h"

#include "base/secrets.h"
#include "base/text.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { LONGEST_QUOTE = 240 };

bool relay_output(struct output *output, int wait_ms) {
    enum { HALF = TAIL_BYTES / 2 };
    if (poll(&(struct pollfd){.fd = output->pipe[0], .events = POLLIN}, 1, wait_ms) <= 0) return false;
    if (output->tail_length > HALF) {
        memmove(output->tail, output->tail + output->tail_length - HALF, HALF);
        output->tail_length = HALF;
    }
    char *fresh = output->tail + output->tail_length;
    ssize_t length = read(output->pipe[0], fresh, HALF);
    if (length <= 0) return false;
    if (!output->is_quiet) fwrite(fresh, 1, (size_t)length, stderr);
    output->tail_length += (size_t)length;
    return true;
}

/* Knows a denial by the words that libc, torch.save and the usual network clients have for it. */
static enum trial_ending ending_told_by(const char *line, const struct guard *guard) {
    if (strstr(line, "Warning")) return TRIAL_FAILED;
    if (!guard->allows_network &&
        contains_any(line, TEXTS("Network is unreachable", "Connection refused", "name resolution",
                                 "Name or service not known", "resolve host", "ouldn't connect to", "Failed to connect",
                                 "OfflineMode", "offline mode", "HF_HUB_OFFLINE", "LocalEntryNotFoundError",
                                 "ConnectionError", "ConnectError")))
        return TRIAL_NETWORK_DENIED;
    bool is_denial = guard->has_layer
                         ? contains_any(line, TEXTS("Read-only file system", "Value too large for defined",
                                                    "No space left on device"))
                         : guard->rules >= 0 && contains_any(line, TEXTS("Permission denied", "cannot be opened"));
    return is_denial ? TRIAL_WRITE_DENIED : TRIAL_FAILED;
}

static void quote(char **text, const char *line) {
    char masked[LONGEST_QUOTE];
    mask_secrets(masked, sizeof masked, line + strspn(line, " "), IN_COMMAND);
    free(*text);
    *text = format_text("%s", masked);
}

void read_last_words(struct output *output, const struct guard *guard, struct trial *trial) {
    bool may_be_denied = trial->ending == TRIAL_FAILED || (trial->ending == TRIAL_TIMED_OUT && !guard->allows_network);
    bool has_error = false;
    output->tail[output->tail_length] = '\0';
    char *rest = output->tail;
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        /* A launcher's own error only says that a rank failed. */
        bool is_error = contains_any(line, TEXTS("Error: ", "Exception: ", "error: ", "ASSERT(", "Assertion `")) &&
                        !strstr(line, "ChildFailed");
        if (is_error || (*line && !has_error)) quote(&trial->last_words, line);
        has_error |= is_error;
        enum trial_ending ending = may_be_denied ? ending_told_by(line, guard) : TRIAL_FAILED;
        if (ending == TRIAL_FAILED) continue;
        trial->ending = ending;
        quote(&trial->denial, line);
    }
}
