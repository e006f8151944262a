#include "base/read_ahead.h"

#include "base/memory.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

enum { ITEMS = 4 };

struct read_ahead {
    bool (*make)(void *context, void *item);
    void *context;
    char *items;
    size_t item_size, taken;
    _Atomic size_t count; /* once it is known */
    atomic_bool is_ending;
    sem_t empty, full;
    pthread_t thread;
};

static void take(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) continue;
}

static void *make_items(void *data) {
    struct read_ahead *ahead = data;
    for (size_t made = 0; !ahead->count; made++) {
        take(&ahead->empty);
        if (ahead->is_ending) break;
        if (!ahead->make(ahead->context, ahead->items + made % ITEMS * ahead->item_size)) ahead->count = made + 1;
        sem_post(&ahead->full);
    }
    return NULL;
}

static void free_read_ahead(struct read_ahead *ahead) {
    sem_destroy(&ahead->empty);
    sem_destroy(&ahead->full);
    free(ahead->items);
    free(ahead);
}

struct read_ahead *begin_read_ahead(bool (*make)(void *context, void *item), void *context, size_t item_size) {
    struct read_ahead *ahead = NEW(struct read_ahead);
    *ahead = (struct read_ahead){
        .make = make, .context = context, .items = allocate(ITEMS, item_size), .item_size = item_size};
    sem_init(&ahead->empty, 0, ITEMS);
    sem_init(&ahead->full, 0, 0);
    sigset_t all, before; /* signals are for the thread that waits for them */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&ahead->thread, NULL, make_items, ahead);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) free_read_ahead(ahead);
    return error ? NULL : ahead;
}

void *next_item(struct read_ahead *ahead) {
    if (!ahead->taken || ahead->taken != ahead->count) {
        if (ahead->taken++) sem_post(&ahead->empty);
        take(&ahead->full);
    }
    return ahead->items + (ahead->taken - 1) % ITEMS * ahead->item_size;
}

void end_read_ahead(struct read_ahead *ahead) {
    if (!ahead) return;
    ahead->is_ending = true;
    sem_post(&ahead->empty);
    pthread_join(ahead->thread, NULL);
    free_read_ahead(ahead);
}
