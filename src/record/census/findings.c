#include "record/census/findings.h"

#include "record/core/recorder.h"
#include "record/python/cells.h"

#include <string.h>

enum { ROW_FIELDS = 6 };

/* As census_main.py packs it. The strings follow the rows, and a field that is one holds its offset. */
struct row {
    uint32_t type, string_fields;
    uint64_t fields[ROW_FIELDS];
};

struct census_record record_findings(const struct findings *findings) {
    uint32_t stored_at = 0;
    struct row row;
    for (size_t at = 0; at + sizeof row <= findings->length; at += sizeof row) {
        memcpy(&row, findings->bytes + at, sizeof row);
        if (row.type == RECORD_CENSUS)
            return (struct census_record){
                0, row.fields[0], row.fields[1], row.fields[2], row.fields[3], row.fields[4], row.fields[5]};
        if (!trace_lock()) break;
        const char *texts[ROW_FIELDS] = {0};
        for (int i = 0; i < ROW_FIELDS; i++)
            if (row.string_fields >> i & 1 && row.fields[i] < findings->length)
                row.fields[i] = trace_string(texts[i] = findings->bytes + row.fields[i]);
        if (row.type == RECORD_PYTHON_FRAME && texts[0]) { /* the line that stores the next holder */
            struct python_frame_record frame = {
                .file = row.fields[0], .function = row.fields[1], .line = row.fields[2]};
            stored_at = DEFINE(RECORD_STACK, stack, .python = define_python_frame(&frame, texts[0]));
        } else if (row.type == RECORD_HOLDER) {
            APPEND(RECORD_HOLDER, holder, 0, row.fields[0], row.fields[1], 0, row.fields[2], stored_at);
            stored_at = 0;
        } else if (row.type == RECORD_HELD || row.type == RECORD_LINK) {
            trace_append(row.type, row.fields, sizeof(struct link_record));
        } else if (row.type == RECORD_MODULE_PATH) {
            APPEND(RECORD_MODULE_PATH, module_path, instance_of(row.fields[0]), row.fields[1], row.fields[2],
                   row.fields[3]);
        }
        trace_unlock();
    }
    return (struct census_record){.state = CENSUS_FAILED};
}
