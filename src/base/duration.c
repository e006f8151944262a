#include "base/duration.h"

#include <stdio.h>

struct duration_text format_duration(double milliseconds) {
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"days", 86400e3}, {"h", 3600e3}, {"min", 60e3}, {"s", 1e3}};
    struct duration_text result = {"under 1 s"};
    size_t i = 0;
    while (units[i].ms > 1e3 && milliseconds < 2 * units[i].ms) i++;
    if (milliseconds >= 1e3)
        snprintf(result.text, sizeof result.text, "%.0f %s", milliseconds / units[i].ms, units[i].name);
    return result;
}
