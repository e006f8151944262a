/* Runs the fuzzer's target on given inputs, and prints what it renders. The last input's traces stay in the folder. */
#include "base/memory.h"
#include "target.h"

#include <err.h>
#include <locale.h>
#include <sys/stat.h>

int main(int argc, char **argv) {
    if (argc < 3) errx(2, "usage: replay FOLDER INPUT ...");
    setlocale(LC_CTYPE, "C.UTF-8");
    mkdir(argv[1], 0777);
    for (int i = 2; i < argc; i++) {
        struct stat status;
        FILE *file = fopen(argv[i], "re");
        if (!file || fstat(fileno(file), &status) != 0) err(2, "cannot read %s", argv[i]);
        uint8_t *data = allocate((size_t)status.st_size, 1);
        size_t size = fread(data, 1, (size_t)status.st_size, file);
        fclose(file);
        try_input(argv[1], data, size, EFFORT_SEARCH, stdout);
        free(data);
    }
    return 0;
}
