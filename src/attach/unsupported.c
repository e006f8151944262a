/* Takes the place of injection.c on processors other than x86-64, whose registers and signal frames it knows. */
#include "attach/injection.h"

#include "base/text.h"

char *inject(pid_t pid, struct injection *injection) {
    (void)injection;
    return format_text("attach works only on x86-64: restart pid %d under vramtrace run", pid);
}
