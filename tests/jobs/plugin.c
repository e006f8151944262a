#include <stddef.h>

int cuMemAlloc_v2(void **pointer, size_t size);

void allocate(void) {
    void *block;
    cuMemAlloc_v2(&block, 50 << 20); /* in the plug-in */
}
