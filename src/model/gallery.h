/* What the page shows beyond the report: a reel for each card of each process, and the one that differs. */
#ifndef VRAMTRACE_MODEL_GALLERY_H
#define VRAMTRACE_MODEL_GALLERY_H

#include "model/reel.h"
#include "model/run.h"

struct gallery {
    ARRAY(struct reel) reels;
    const struct reel *odd;      /* NULL if the peaks are alike */
    const struct reel *typical;  /* has the median peak */
    const struct site *odd_site; /* explains most of the difference, or NULL */
    uint64_t odd_site_difference;
};

struct gallery make_gallery(const struct run *);
void free_gallery(struct gallery *);

#endif
