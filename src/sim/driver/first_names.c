/* Calls under the names that they had before their _v2. cuDNN looks these up before it offers the engines that it
 * compiles at run time. */
#include "sim/driver/driver.h"

#define FIRST_NAME(name, parameters, arguments) \
    int name##_v2 parameters;                   \
    CALL(name, UNPACK parameters) { return name##_v2 arguments; }

FIRST_NAME(cuCtxPushCurrent, (void *context), (context))
FIRST_NAME(cuCtxPopCurrent, (void **context), (context))
FIRST_NAME(cuLinkCreate, (unsigned count, void *options, void *values, void **linker), (count, options, values, linker))
FIRST_NAME(cuLinkAddData,
           (void *linker, int type, void *data, size_t size, const char *name, unsigned count, void *options,
            void *values),
           (linker, type, data, size, name, count, options, values))
