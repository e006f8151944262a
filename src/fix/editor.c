#include "fix/editor.h"

#include "base/complain.h"
#include "base/text.h"
#include "launch/installation.h"
#include "render/json/values.h"
#include "sites/code_kinds.h"

#include <sys/mman.h>
#include <unistd.h>

enum { OLDEST_PYTHON = 8 };

static void run_editor(const struct trial_runner *runner, int input, int output) {
    char *folder = installed_path("lib/vramtrace/editor");
    run_interpreter(runner, TEXTS("-I", "-S", "-B", "-Wignore", folder), input, output);
    free(folder);
}

bool has_editable_python(const struct editing *editing) {
    const char *version = first_property(&editing->process->catalog, PROPERTY_PYTHON);
    return editing->runner->interpreter && version && starts_with(version, "3.") &&
           strtol(version + 2, NULL, 10) >= OLDEST_PYTHON;
}

static json_t *files_that_ran(const struct process *process) {
    const struct catalog *catalog = &process->catalog;
    json_t *files = json_array();
    bool *is_listed = allocate(catalog->strings.count, sizeof *is_listed);
    FOR_EACH (frame, catalog->python) {
        if (!frame->file || frame->file >= catalog->strings.count || is_listed[frame->file]) continue;
        is_listed[frame->file] = true;
        const char *file = catalog_text(catalog, frame->file);
        if (python_code_kind(file, process->places.boundary) <= CODE_PACKAGE) ADD(files, text_value(file));
    }
    free(is_listed);
    return files;
}

/* One of the files that the probe wrote. Its lines are JSON, or else paths, of which each is taken once. */
static json_t *noted(const struct editing *editing, const char *name, bool is_json) {
    char *path = format_text("%s/%s", editing->trial->folder, name), *line = NULL;
    FILE *file = fopen(path, "re");
    json_t *list = json_array(), *seen = json_object();
    size_t capacity = 0;
    while (file && getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        json_t *item = is_json ? json_loads(line, 0, NULL) : json_string(line);
        if (item && !json_object_get(seen, line)) json_array_append(list, item);
        json_object_set_new(seen, line, item);
    }
    if (file) fclose(file);
    json_decref(seen);
    free(line);
    free(path);
    return list;
}

static void add_facts(json_t *request, const struct editing *editing) {
    const struct run *run = &editing->trial->report.run;
    SET(request, "opened", noted(editing, "opened", false));
    SET(request, "parsers", noted(editing, "parsers", true));
    SET(request, "packages_in", noted(editing, "packages", false));
    SET(request, "stacks",
        json_pack("[oo]", stack_value(run->subject, editing->loader.made_at),
                  stack_value(run->subject, run->incident ? run->incident->stack : 0)));
}

static json_t *request_value(const struct editing *editing, const struct action *actions, size_t count) {
    const struct writing *writing = &editing->base->writing;
    json_t *command = json_array(), *files = json_object(), *list = json_array(), *packages = json_pack("[s]", "torch");
    for (char **word = writing->command.items; *word; word++) ADD(command, json_string(*word));
    for (const struct replacement *file = writing->files.items; file->path; file++) {
        char *text = from_latin1(file->text);
        SET(files, file->path, json_string(text));
        free(text);
    }
    for (size_t i = 0; i < count; i++) ADD(list, action_value(editing->process, &actions[i]));
    FOR_EACH_FRAMEWORK (framework)
        for (const char *const *name = framework->packages; name && *name; name++) ADD(packages, json_string(*name));
    char *folder = realpath(editing->runner->plan.folder ? editing->runner->plan.folder : ".", NULL);
    json_t *request =
        json_pack("{so so so so sO? so so}", "folder", text_value(folder), "command", command, "actions", list, "files",
                  files, "watched", writing->watched, "ran", files_that_ran(editing->process), "packages", packages);
    add_facts(request, editing);
    free(folder);
    return request;
}

/* If the editor cannot run, it says so and answers NULL. */
static json_t *ask(const struct editing *editing, const struct action *actions, size_t count) {
    json_t *request = request_value(editing, actions, count);
    int input = memfd_create("request", MFD_CLOEXEC), output = memfd_create("answer", MFD_CLOEXEC);
    if (json_dumpfd(request, input, 0) == 0 && lseek(input, 0, SEEK_SET) == 0)
        run_editor(editing->runner, input, output);
    FILE *file = lseek(output, 0, SEEK_SET) == 0 ? fdopen(output, "r") : NULL;
    json_t *answer = file ? json_loadf(file, 0, NULL) : NULL;
    static bool has_complained;
    if (!answer && !has_complained)
        complain("a change could not be worked out: %s did not run the editor to its end",
                 editing->runner->interpreter);
    has_complained |= !answer;
    if (file) fclose(file);
    close(input);
    json_decref(request);
    return answer;
}

#define FOR_EACH_IN(item, object, key)                      \
    for (size_t at_ = 0, is_new_ = 1; is_new_; is_new_ = 0) \
        for (const json_t *item; ((item) = json_array_get(json_object_get(object, key), at_)); at_++)

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static uint64_t number_of(const json_t *object, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static char *copy_of(const json_t *object, const char *key) {
    return text_of(object, key) ? format_text("%s", text_of(object, key)) : NULL;
}

static struct writing read_writing(const json_t *way) {
    struct writing writing = {.edit = copy_of(way, "edit"),
                              .edit_folder = copy_of(way, "edit_folder"),
                              .is_latin1 = strcmp(text_of(way, "edit_encoding"), "utf-8") != 0,
                              .watched = json_incref(json_object_get(way, "watched"))};
    FOR_EACH_IN (word, way, "command") PUSH(writing.command, format_text("%s", json_string_value(word)));
    PUSH(writing.command, NULL);
    const char *path;
    json_t *text;
    json_object_foreach (json_object_get(way, "files"), path, text)
        PUSH(writing.files, (struct replacement){format_text("%s", path), as_latin1(json_string_value(text))});
    PUSH(writing.files, (struct replacement){0});
    return writing;
}

/* A new string, as a sentence lists names or places. */
static char *listed(const json_t *did, const char *key) {
    char *text = format_text("%s", "");
    size_t left = json_array_size(json_object_get(did, key));
    FOR_EACH_IN (item, did, key) {
        if (json_is_string(item))
            append_text(&text, "%s", json_string_value(item));
        else
            append_text(&text, "%s:%" PRIu64, basename(text_of(item, "file")), number_of(item, "line"));
        if (--left) append_text(&text, left > 1 ? ", " : " and ");
    }
    return text;
}

static struct candidate *read_way(const struct editing *editing, const struct change *change, const json_t *way) {
    ARRAY(struct did) dids = {0};
    FOR_EACH_IN (did, way, "did")
        PUSH(dids, (struct did){text_of(did, "way"), listed(did, "places"), listed(did, "names"),
                                number_of(did, "pieces"), number_of(did, "dimension")});
    struct candidate *candidate = changed_candidate(editing->base, change, read_writing(way), dids.items);
    FOR_EACH (did, dids) {
        free((char *)did->places);
        free((char *)did->names);
    }
    free(dids.items);
    return adopt_candidate(editing->runner, candidate);
}

struct candidate *write_with_editor(const struct editing *editing, const struct change *change,
                                    struct refusal *refusal) {
    json_t *answer = ask(editing, change->actions.items, change->actions.count);
    struct candidate *first = NULL, **link = &first;
    FOR_EACH_IN (way, answer, "ways") {
        *link = read_way(editing, change, way);
        link = &(*link)->next;
    }
    const json_t *reason = first ? NULL : json_object_get(answer, "refusal"), *place = json_object_get(reason, "place");
    *refusal = (struct refusal){copy_of(reason, "key"), copy_of(place, "file"), (int)number_of(place, "line")};
    json_decref(answer);
    return first;
}

static bool reaches_stack(const json_t *setting, const struct catalog *catalog, uint32_t stack) {
    FOR_EACH_IN (place, setting, "reaches") {
        for (uint64_t at = catalog->stacks.items[stack].python; at; at = catalog->python.items[at].caller) {
            const struct python_frame_record *frame = &catalog->python.items[at];
            if (frame->line == number_of(place, "line") &&
                strcmp(basename(catalog_text(catalog, frame->file)), basename(text_of(place, "file"))) == 0)
                return true;
        }
    }
    return false;
}

static enum setting_origin origin_of(const char *key) {
    return strcmp(key, "code") == 0 ? FROM_CODE : strcmp(key, "settings") == 0 ? FROM_SETTINGS : FROM_FLAG;
}

static void complain_of_unread(const json_t *answer) {
    FOR_EACH_IN (each, answer, "unread") {
        char *place =
            format_text(number_of(each, "line") ? "%s:%" PRIu64 : "%s", text_of(each, "file"), number_of(each, "line"));
        complain("%s: no setting can be changed in this file: %s", place, text_of(each, "reason"));
        free(place);
    }
}

struct job_settings find_with_editor(const struct editing *editing) {
    json_t *answer = ask(editing, &(struct action){DO_find_settings, .number = editing->loader.batch_size}, 1);
    struct job_settings settings = {0};
    FOR_EACH_IN (each, answer, "settings")
        PUSH(settings.list,
             (struct job_setting){copy_of(each, "id"), copy_of(each, "name"), copy_of(each, "key"),
                                  listed(each, "context"), number_of(each, "value"), copy_of(each, "word"),
                                  listed(each, "choices"), origin_of(text_of(each, "origin")),
                                  reaches_stack(each, &editing->process->catalog, editing->loader.made_at)});
    if (!count_changes(editing->base)) complain_of_unread(answer);
    json_decref(answer);
    return settings;
}

void free_job_settings(struct job_settings *settings) {
    FOR_EACH (setting, settings->list) {
        const char *texts[] = {setting->id,      setting->name, setting->key,
                               setting->context, setting->word, setting->choices};
        for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) free((char *)texts[i]);
    }
    free(settings->list.items);
}
