#include "render/export/pickle.h"

#include "base/memory.h"
#include "base/text.h"

enum opcode {
    PROTO = 0x80,
    STOP = '.',
    MARK = '(',
    EMPTY_LIST = ']',
    APPENDS = 'e',
    EMPTY_DICT = '}',
    SETITEMS = 'u',
    BININT1 = 'K',
    BININT = 'J',
    LONG1 = 0x8a,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    BINUNICODE = 'X',
    LONG_BINPUT = 'r',
    BINGET = 'h',
    LONG_BINGET = 'j',
};

struct pickled_text {
    UT_hash_handle hh;
    uint32_t memo;
    char text[];
};

static void put_code(struct pickle *pickle, enum opcode code, uint64_t argument, int argument_size) {
    fputc_unlocked((int)code, pickle->file);
    for (int i = 0; i < argument_size; i++, argument >>= 8) fputc_unlocked((int)(argument & 0xff), pickle->file);
}

struct pickle pickle_begin(FILE *file) {
    struct pickle pickle = {.file = file};
    put_code(&pickle, PROTO, 2, 1);
    return pickle;
}

void pickle_end(struct pickle *pickle) {
    put_code(pickle, STOP, 0, 0);
    HASH_FREE_ALL(pickle->texts);
}

uint32_t pickle_remember(struct pickle *pickle) {
    put_code(pickle, LONG_BINPUT, pickle->remembered, 4);
    return ++pickle->remembered;
}

void pickle_recall(struct pickle *pickle, uint32_t memo) {
    bool is_short = memo - 1 <= UINT8_MAX;
    put_code(pickle, is_short ? BINGET : LONG_BINGET, memo - 1, is_short ? 1 : 4);
}

void pickle_text(struct pickle *pickle, const char *text) {
    struct pickled_text *known;
    size_t length = strlen(text);
    HASH_FIND(hh, pickle->texts, text, length, known);
    if (known) {
        pickle_recall(pickle, known->memo);
        return;
    }
    char *valid = valid_utf8(text);
    put_code(pickle, BINUNICODE, strlen(valid), 4);
    fputs(valid, pickle->file);
    free(valid);
    known = allocate(1, sizeof *known + length + 1);
    memcpy(known->text, text, length + 1);
    known->memo = pickle_remember(pickle);
    HASH_ADD_KEYPTR(hh, pickle->texts, known->text, length, known);
}

void pickle_number(struct pickle *pickle, uint64_t value) {
    if (value <= INT32_MAX) {
        put_code(pickle, value <= UINT8_MAX ? BININT1 : BININT, value, value <= UINT8_MAX ? 1 : 4);
        return;
    }
    /* The viewer takes at most eight bytes, which are signed. */
    put_code(pickle, LONG1, sizeof value, 1);
    value = MINIMUM(value, INT64_MAX);
    for (size_t i = 0; i < sizeof value; i++, value >>= 8) fputc_unlocked((int)(value & 0xff), pickle->file);
}

void pickle_boolean(struct pickle *pickle, bool value) { put_code(pickle, value ? NEWTRUE : NEWFALSE, 0, 0); }
void pickle_begin_list(struct pickle *pickle) { put_code(pickle, EMPTY_LIST, MARK, 1); }
void pickle_end_list(struct pickle *pickle) { put_code(pickle, APPENDS, 0, 0); }
void pickle_begin_dict(struct pickle *pickle) { put_code(pickle, EMPTY_DICT, MARK, 1); }
void pickle_end_dict(struct pickle *pickle) { put_code(pickle, SETITEMS, 0, 0); }
