#include "sim/options.h"

#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "base/text.h"

#define LARGEST_CARD (4096 * GIB)

bool sim_refuse(struct sim_error error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, error.size, format, arguments);
    va_end(arguments);
    return false;
}

/* Reads decimal digits. Returns what follows them, or NULL if there are none or they are out of range. */
static const char *read_number(const char *text, long least, long most, int *number) {
    if (!isdigit((unsigned char)*text)) return NULL;
    char *rest;
    long value = strtol(text, &rest, 10);
    if (value < least || value > most) return NULL;
    *number = (int)value;
    return rest;
}

static bool set_part(const char *value, uint64_t *part, const struct sim_settings *s) {
    return parse_size(value, part) && *part < s->card_bytes;
}

static bool set_reserved(const char *value, struct sim_settings *s) { return set_part(value, &s->reserved_bytes, s); }
static bool set_unlisted(const char *value, struct sim_settings *s) { return set_part(value, &s->unlisted_bytes, s); }
static bool set_withheld(const char *value, struct sim_settings *s) { return set_part(value, &s->withheld_bytes, s); }
static bool set_mps(const char *value, struct sim_settings *s) {
    return parse_size(value, &s->mps_limit) && s->mps_limit;
}
static bool set_graph(const char *value, struct sim_settings *s) { return parse_size(value, &s->graph_bytes); }
static bool set_handle(const char *value, struct sim_settings *s) { return parse_size(value, &s->handle_bytes); }
static bool set_context(const char *value, struct sim_settings *s) { return parse_size(value, &s->card.costs.context); }
static bool set_growth(const char *value, struct sim_settings *s) { return parse_size(value, &s->kernel_bytes); }
static bool set_pinned(const char *value, struct sim_settings *s) { return parse_size(value, &s->pinned_limit); }
static bool set_nccl(const char *value, struct sim_settings *s) {
    return parse_size(value, &s->card.costs.peer_buffers);
}
static bool set_cudnn(const char *value, struct sim_settings *s) { return parse_size(value, &s->workspace_limit); }

static bool set_granularity(const char *value, struct sim_settings *s) {
    if (!parse_size(value, &s->granularity)) return false;
    return s->granularity >= 512 && s->granularity <= 2 * MIB && (s->granularity & (s->granularity - 1)) == 0;
}

static bool set_driver_version(const char *value, struct sim_settings *s) {
    const char *rest = read_number(value, 11030, 99990, &s->driver_version);
    return rest && !*rest;
}

static bool set_architecture(const char *value, struct sim_settings *s) {
    const char *rest = read_number(value, 3, 99, &s->major);
    rest = rest && *rest == '.' ? read_number(rest + 1, 0, 9, &s->minor) : NULL;
    return rest && !*rest;
}

static bool set_addresses(const char *value, struct sim_settings *s) {
    s->scatter_addresses = strcmp(value, "scattered") == 0;
    return s->scatter_addresses || strcmp(value, "falling") == 0;
}

static bool set_read_back(const char *value, struct sim_settings *s) {
    s->keep_values = strcmp(value, "keep") == 0;
    return s->keep_values || strcmp(value, "fresh") == 0;
}

static bool set_host_pages(const char *value, struct sim_settings *s) {
    s->refuses_host_pages = strcmp(value, "refused") == 0;
    return s->refuses_host_pages || strcmp(value, "given") == 0;
}

/* Negative if it is none of them. */
static int position_in(const char *const *names, const char *value) {
    for (int i = 0; names[i]; i++)
        if (strcmp(value, names[i]) == 0) return i;
    return -1;
}

static bool set_nvml(const char *value, struct sim_settings *s) {
    int quirk = position_in(
        TEXTS("plain", "host-pids", "zero-bytes", "not-available", "not-found", "absent", "wide-entries"), value);
    s->nvml = (enum nvml_quirk)quirk;
    return quirk >= 0;
}

static bool set_platform(const char *value, struct sim_settings *s) {
    int platform = position_in(TEXTS("plain", "mig", "unified", "wsl"), value);
    s->platform = (enum platform)platform;
    s->spill_bytes = platform == PLATFORM_WSL ? s->card_bytes : 0;
    return platform >= 0;
}

static const struct {
    const char *key;
    bool (*set)(const char *value, struct sim_settings *settings);
    const char *takes;
} options[] = {
    {"addresses", set_addresses, "falling or scattered"},
    {"architecture", set_architecture, "a compute capability such as 8.0"},
    {"context", set_context, "a size such as 300M"},
    {"cudnn-workspace", set_cudnn, "a size such as 64M"},
    {"driver-version", set_driver_version, "a number from 11030 up, such as 12080 for CUDA 12.8"},
    {"granularity", set_granularity, "a power of two from 512 to 2M"},
    {"graph-cost", set_graph, "a size such as 64M"},
    {"handle-cost", set_handle, "a size such as 64M"},
    {"host-pages", set_host_pages, "given or refused"},
    {"kernel-growth", set_growth, "a size such as 2M"},
    {"mps-limit", set_mps, "a size such as 2G"},
    {"nccl-buffers", set_nccl, "a size such as 64M"},
    {"nvml", set_nvml, "plain, host-pids, zero-bytes, not-available, not-found, absent or wide-entries"},
    {"pinned-limit", set_pinned, "a size such as 1G"},
    {"platform", set_platform, "plain, mig, unified or wsl"},
    {"read-back", set_read_back, "fresh or keep"},
    {"reserved", set_reserved, "a size smaller than the card"},
    {"unlisted", set_unlisted, "a size smaller than the card"},
    {"withheld", set_withheld, "a size smaller than the card"},
};

static bool parse_option(const char *text, struct sim_settings *settings, struct sim_error error) {
    size_t length = strcspn(text, "=");
    char keys[320] = "";
    for (size_t i = 0; i < COUNT(options); i++) {
        if (strlen(options[i].key) == length && strncmp(text, options[i].key, length) == 0) {
            if (text[length] && options[i].set(text + length + 1, settings)) return true;
            return sim_refuse(error, "bad --sim-option '%s': %s takes %s", text, options[i].key, options[i].takes);
        }
        snprintf(keys + strlen(keys), sizeof keys - strlen(keys), "%s%s", i ? ", " : "", options[i].key);
    }
    return sim_refuse(error, "unknown --sim-option '%s': the keys are %s", text, keys);
}

/* Each library knows its own calls, so there is no second list to keep in step. */
static bool check_call(const char *call, const char *library_dir, struct sim_error error) {
    static const char *const libraries[] = {SIM_DRIVER, SIM_NEWEST_RUNTIME, SIM_LIBRARIES, SIM_NVML};
    for (size_t i = 0; i < COUNT(libraries); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", library_dir, libraries[i]);
        void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
        bool (*has_call)(const char *) = library ? dlsym(library, "vramtrace_sim_has_call") : NULL;
        if (!has_call) return sim_refuse(error, "cannot load the simulated GPU: %s", dlerror());
        bool found = has_call(call);
        dlclose(library);
        if (found) return true;
    }
    return sim_refuse(error, "bad --sim-fail: the simulated GPU has no call named '%s' that can fail", call);
}

static bool parse_failure(const char *text, const char *library_dir, struct sim_failure *failure,
                          struct sim_error error) {
    size_t length = strcspn(text, "=");
    if (!length || !text[length] || length >= sizeof failure->call)
        return sim_refuse(error, "bad --sim-fail '%s': expected CALL=CODE, such as cudaLaunchKernel=209", text);
    memcpy(failure->call, text, length);
    failure->from = 1;
    const char *rest = read_number(text + length + 1, 1, 9999, &failure->code);
    if (!rest || (*rest && *rest != '@'))
        return sim_refuse(error, "bad --sim-fail '%s': CODE is an error number from 1 to 9999", text);
    if (*rest) rest = read_number(rest + 1, 1, INT_MAX, &failure->from);
    if (!rest || *rest) return sim_refuse(error, "bad --sim-fail '%s': the N of @N counts calls from 1", text);
    return check_call(failure->call, library_dir, error);
}

bool sim_parse_settings(const struct sim_config *config, const char *library_dir, struct sim_settings *settings,
                        struct sim_error error) {
    if (config->card.count < 1 || config->card.count > SIM_MAX_CARDS)
        return sim_refuse(error, "the simulated GPU takes 1 to %d cards, not %u", SIM_MAX_CARDS, config->card.count);
    if (config->card.capacity < MIB || config->card.capacity > LARGEST_CARD)
        return sim_refuse(error, "a simulated card holds from 1 MiB to 4 TiB, not %s", SIZE(config->card.capacity));
    if (config->failure_count > SIM_MAX_FAILURES)
        return sim_refuse(error, "--sim-fail can be given at most %d times", SIM_MAX_FAILURES);
    const struct card_model *model = config->card.model;
    *settings = (struct sim_settings){
        .cards = (int)config->card.count,
        .card_bytes = config->card.capacity,
        .granularity = 2 * MIB,
        .workspace_limit = UINT64_MAX,
        .pinned_limit = UINT64_MAX,
        .driver_version = 13000,
        .major = model ? (int)model->architecture / 10 : 8,
        .minor = model ? (int)model->architecture % 10 : 0,
        .multiprocessors = model ? (int)model->multiprocessors : 108,
        .failure_count = (int)config->failure_count,
        .card.costs = costs_on(model),
    };
    if (config->card.lessons) settings->card = *config->card.lessons;
    if (settings->card.multiprocessors) settings->multiprocessors = (int)settings->card.multiprocessors;
    if (model) snprintf(settings->model, sizeof settings->model, "%s", model->name);
    for (size_t i = 0; i < config->option_count; i++)
        if (!parse_option(config->options[i], settings, error)) return false;
    for (size_t i = 0; i < config->failure_count; i++)
        if (!parse_failure(config->failures[i], library_dir, &settings->failures[i], error)) return false;
    return true;
}
