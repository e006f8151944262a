#include "record/census/cost.h"

#include "base/memory.h"
#include "base/size.h"
#include "base/system.h"
#include "record/core/loader.h"
#include "record/cuda/memory.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The job stands still while Linux copies its page tables and its pinned pages whole. The rates are
 * measured ones, and the limit leaves room for a machine that is twice as slow. */
enum { MOST_STALL_MS = 60, TABLES_KIB_PER_MS = 200, PINNED_KIB_PER_MS = 1700, LEAST_ROOM_MIB = 512 };
enum { TEXT_SIZE = 16384 };

/* Before 5.9 a pinned page became copy-on-write, and the job's next write parted it from the page that a device reads.
 * gVisor gives an older version. Under strict overcommit the copy would count in full against the job's own requests.
 */
static bool is_kernel_safe(void) {
    struct utsname system;
    char *minor, overcommit[8];
    if (uname(&system) != 0) return false;
    long major = strtol(system.release, &minor, 10);
    read_small_file("/proc/sys/vm/overcommit_memory", overcommit, sizeof overcommit);
    return major * 1000 + strtol(minor + 1, NULL, 10) >= 5009 && overcommit[0] != '2' &&
           access("/proc/self/smaps_rollup", R_OK) == 0;
}

static uint64_t kib_of_pages(uint64_t pages) { return pages * (uint64_t)getpagesize() >> 10; }

/* Not every driver charges what it pins to the process, and an attach has missed what was registered. Such pages are
 * among those that the whole machine has pinned, less its shared memory, where CUDA's own pinned buffers lie. */
static uint64_t pinned_on_machine_kib(void) {
    char text[TEXT_SIZE];
    read_small_file("/proc/vmstat", text, sizeof text);
    uint64_t gone = number_after(text, "nr_foll_pin_released ") + number_after(text, "nr_shmem ");
    return kib_of_pages(excess(number_after(text, "nr_foll_pin_acquired "), gone));
}

static uint64_t pinned_kib(const char *status) {
    uint64_t known = (most_registered_bytes() >> 10) + number_after(status, "VmPin:") + number_after(status, "VmLck:"),
             possible = pinned_on_machine_kib(), anonymous = number_after(status, "RssAnon:");
    return MAXIMUM(known, MINIMUM(possible, anonymous)) + number_after(status, "HugetlbPages:");
}

/* Those of shared memory are not copied. */
static uint64_t tables_kib(const char *status) {
    uint64_t pages_per_table = (uint64_t)getpagesize() / sizeof(void *),
             own = (number_after(status, "RssAnon:") + number_after(status, "VmSwap:")) / pages_per_table,
             unshared = excess(number_after(status, "VmPTE:"), number_after(status, "RssShmem:") / pages_per_table);
    return MAXIMUM(own, unshared);
}

enum census_state judge_copying(void) {
    if (!is_kernel_safe()) return CENSUS_UNSAFE_KERNEL;
    /* They guard their buffers in fork handlers, which a copy does not run. */
    if (find_library("libfabric").size || find_library("libefa").size) return CENSUS_UNSAFE_LIBRARY;

    char status[TEXT_SIZE];
    read_process_file(SELF, "status", status, sizeof status);
    uint64_t pinned_ms = pinned_kib(status) / PINNED_KIB_PER_MS, tables_ms = tables_kib(status) / TABLES_KIB_PER_MS;
    if (pinned_ms + tables_ms > MOST_STALL_MS)
        return pinned_ms > tables_ms ? CENSUS_TOO_MUCH_PINNED : CENSUS_HEAP_TOO_LARGE;
    return host_memory_room() < LEAST_ROOM_MIB * MIB ? CENSUS_NO_ROOM : CENSUS_BEGUN;
}
