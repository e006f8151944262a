#include "compact/summarizer.h"

#include "passes/history.h"
#include "passes/incidents.h"
#include "passes/summary_records.h"
#include "passes/survey.h"
#include "passes/totals.h"

/* After this long the watcher is taken to be gone. */
enum { WATCHER_PATIENCE_MS = 30000 };

struct summarizer {
    struct survey survey;
    struct playback playback;
    uint64_t batches, last_request_time;
    struct bytes peaks[TRACE_MAX_DEVICES]; /* a checkpoint of each device at its peak, unless that was in start-up */
};

struct summarizer *begin_summarizing(const char *path, const struct trace_header *header) {
    struct summarizer *summarizer = NEW(struct summarizer);
    begin_survey(&summarizer->survey, path, header);
    struct process *process = summarizer->survey.process;
    begin_playback(&summarizer->playback, process);
    summarizer->playback.is_for_summary = true;
    summarizer->playback.timeline_events = TIMELINE_POINTS;
    summarizer->survey.reader = summarizer->playback.reader = (struct trace_reader){
        .prefix = process->baseline.records.items, .prefix_count = process->baseline.records.count};
    return summarizer;
}

const struct process *summarized_process(const struct summarizer *summarizer) { return summarizer->survey.process; }

const struct playback *summarized_playback(const struct summarizer *summarizer) { return &summarizer->playback; }

uint64_t summarized_steps(const struct summarizer *summarizer) { return summarizer->playback.steps.begun; }

static void feed(struct trace_reader *reader, const struct slot_header *context, const struct bytes *records) {
    reader->time = context->time;
    reader->thread = context->thread;
    reader->is_in_summary = context->kind == SLOT_SUMMARY;
    trace_reader_feed(reader, records->items, records->count);
}

static void halve_timeline(struct timeline *timeline, unsigned point, uint64_t now) {
    timeline_change(timeline, point, now, now);
    for (unsigned i = 0; i <= point / 2; i++)
        timeline->points[i] = MAXIMUM(timeline->points[2 * i], timeline->points[MINIMUM(2 * i + 1, point)]);
    timeline->filled = point / 2 + 1;
}

/* How many events there will be is unknown, so the timelines' points get wider as the run goes on. */
static void widen_timelines(struct playback *playback) {
    struct process *process = playback->process;
    for (; playback->timeline_events < process->events; playback->timeline_events *= 2, playback->point /= 2) {
        for (size_t i = 0; i <= playback->point / 2; i++) process->timeline_times[i] = process->timeline_times[2 * i];
        FOR_EACH_DEVICE (device, process) {
            halve_timeline(&device->in_use, playback->point, playback->in_use[device->index]);
            halve_timeline(&device->reserved, playback->point, playback->reserved[device->index]);
            FOR_EACH (history, device->histories)
                halve_timeline(&(*history)->timeline, playback->point, (*history)->live);
        }
    }
    set_point(playback, playback->point);
}

/* All devices have the same step samples. One that is new held nothing at the earlier ones. */
static void admit_new_devices(struct playback *playback) {
    const struct device *oldest = NULL;
    FOR_EACH_DEVICE (device, playback->process) {
        playback->device_limit = device->index + 1;
        if (!oldest || device->steps.count > oldest->steps.count) oldest = device;
    }
    FOR_EACH_DEVICE (device, playback->process) {
        while (device->steps.count < oldest->steps.count) {
            PUSH(device->steps, oldest->steps.items[device->steps.count]);
            LAST(device->steps).floor = LAST(device->steps).peak = 0;
        }
    }
}

/* The device with the first peak after the position, or NULL. */
static const struct device *next_peak(const struct process *process, uint64_t position) {
    const struct device *next = NULL;
    FOR_EACH_DEVICE (device, process)
        if (device->peak_position > position && (!next || device->peak_position < next->peak_position)) next = device;
    return next;
}

void summarize(struct summarizer *summarizer, const struct slot_header *context, const struct bytes *records) {
    struct process *process = summarizer->survey.process;
    struct playback *playback = &summarizer->playback;
    size_t requests = process->report_requests.count;
    feed(&summarizer->survey.reader, context, records);
    survey_records(&summarizer->survey);
    if (process->report_requests.count > requests) {
        summarizer->last_request_time = process->last_time;
        process->report_requests.items[0] = LAST(process->report_requests);
        process->report_requests.count = 1;
    }

    places_extend_without_symbols(&process->places, &process->catalog);
    steps_learn(&playback->steps);
    admit_new_devices(playback);
    widen_timelines(playback);
    feed(&playback->reader, context, records);
    for (const struct device *device;
         summarizer->batches && (device = next_peak(process, playback->reader.position));) {
        play_up_to(playback, device->peak_position);
        if (playback->reader.position != device->peak_position) break;
        struct bytes *peak = &summarizer->peaks[device->index];
        peak->count = 0;
        begin_checkpoint(peak, playback, device);
        end_checkpoint(peak, playback);
    }
    play_up_to(playback, UINT64_MAX);
    playback->reader.time = process->last_time;
    summarizer->batches++;
}

bool is_awaiting_a_report(const struct summarizer *summarizer, uint64_t reported_up_to, uint64_t position) {
    const struct process *process = summarizer->survey.process;
    uint64_t patient_since = excess(process->last_time, WATCHER_PATIENCE_MS);
    FOR_EACH (incident, process->incidents) {
        if (incident->position > position) break;
        bool is_unreported = incident->position > reported_up_to && incident->time > patient_since;
        if (!incident->was_overcome || (is_unreported && reached_the_job(process, incident))) return true;
    }
    uint64_t request = process->report_requests.count ? LAST(process->report_requests) : 0;
    return request > reported_up_to && request <= position && summarizer->last_request_time > patient_since;
}

void write_summary(struct summarizer *summarizer, struct bytes *summary) {
    const struct process *process = summarizer->survey.process;
    for (const struct device *device = next_peak(process, 0); device;
         device = next_peak(process, device->peak_position))
        add_bytes(summary, summarizer->peaks[device->index].items, summarizer->peaks[device->index].count);
    begin_checkpoint(summary, &summarizer->playback, NULL);
    add_totals(summary, &summarizer->playback);
    add_histories(summary, &summarizer->playback);
    end_checkpoint(summary, &summarizer->playback);
}

void end_summarizing(struct summarizer *summarizer) {
    end_playback(&summarizer->playback);
    end_survey(&summarizer->survey);
    free_process(summarizer->survey.process);
    for (int i = 0; i < TRACE_MAX_DEVICES; i++) free(summarizer->peaks[i].items);
    free(summarizer);
}
