#include "base/files.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

bool copy_file(const char *from, const char *to, mode_t mode) {
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    ssize_t sent = -1;
    while (copy >= 0 && (sent = sendfile(copy, source, NULL, 1 << 30)) > 0) continue;
    if (source >= 0) close(source);
    return copy >= 0 && close(copy) == 0 && sent == 0;
}
