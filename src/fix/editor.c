#include "fix/editor.h"

#include "base/complain.h"
#include "base/text.h"
#include "launch/installation.h"
#include "render/json/json.h"
#include "render/json/values.h"
#include "trial/layer.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OLDEST_PYTHON = 8 };

static void run_editor(const struct trial_runner *runner, int input, int output) {
    char *folder = installed_path("lib/vramtrace/editor");
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (!child) {
        signal(SIGINT, SIG_IGN); /* it is brief, and would answer with a traceback */
        if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
            !enter_guard(&runner->sandbox->guard, NULL))
            execl(runner->interpreter, runner->interpreter, "-I", "-S", "-B", "-Wignore", folder, NULL);
        _exit(1);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    signal(SIGCHLD, on_child);
    clear_layer(&runner->sandbox->guard);
    free(folder);
}

static bool has_editable_python(const struct trial_runner *runner, const struct process *process) {
    const char *version = process ? first_property(&process->catalog, PROPERTY_PYTHON) : NULL;
    return runner->interpreter && version && starts_with(version, "3.") &&
           strtol(version + 2, NULL, 10) >= OLDEST_PYTHON;
}

json_t *ask_editor(const struct trial_runner *runner, const json_t *job, const struct trial *trial, json_t *question) {
    if (!trial->report.run.device || !has_editable_python(runner, trial->report.run.subject)) {
        complain("only a job in Python 3.%d or later can be changed", OLDEST_PYTHON);
        json_decref(question);
        return NULL;
    }
    char *folder = realpath(runner->plan.folder ? runner->plan.folder : ".", NULL);
    SET(question, "folder", text_value(folder));
    SET(question, "job", json_deep_copy(job));
    SET(question, "report", report_value(&trial->report, true));
    SET(question, "vary", text_value(runner->vary));
    free(folder);

    int input = memfd_create("question", MFD_CLOEXEC), output = memfd_create("answer", MFD_CLOEXEC);
    if (json_dumpfd(question, input, 0) == 0 && lseek(input, 0, SEEK_SET) == 0) run_editor(runner, input, output);
    FILE *file = lseek(output, 0, SEEK_SET) == 0 ? fdopen(output, "r") : NULL;
    json_t *answer = file ? json_loadf(file, 0, NULL) : NULL;
    if (!answer) complain("no change could be worked out: %s did not run the editor to its end", runner->interpreter);
    if (file) fclose(file);
    close(input);
    json_decref(question);
    return answer;
}
