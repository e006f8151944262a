/* One allocator, fed a job's requests. */
#ifndef VRAMTRACE_REPLAY_REPLAY_H
#define VRAMTRACE_REPLAY_REPLAY_H

#include "replay/allocator.h"
#include "replay/requests.h"

struct replay_card {
    uint64_t total;
    uint64_t least_overhead, most_overhead; /* on another card, the recorded context and neighbours do not hold */
    uint64_t spill;                         /* how far the card may be exceeded */
    uint64_t kept_back;
};

struct replay {
    struct allocator allocator;
    const struct catalog *catalog;
    struct replay_card card;
    uint64_t outside, overhead, unusable, asleep;
    uint64_t peak_on_card;
    ARRAY(struct cache_block *) blocks; /* by slot */
    ARRAY(uint32_t) held_back;
    struct cache_block *old_rest; /* the free end of the old segment that is being filled */
    uint64_t old_rest_address;    /* in the recording */

    bool has_failed;
    struct request failure;
    uint64_t skipped; /* requests that failed without ending the job */
    bool checks_recording;
    uint64_t differences;
};

/* The replay must not move afterwards. */
void replay_init(struct replay *, struct allocator_config, struct replay_card, enum address_order,
                 const struct catalog *);
void replay_feed(struct replay *, const struct request *, size_t count);
void replay_free(struct replay *);

#endif
