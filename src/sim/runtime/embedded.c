/* PyTorch 1's wheels link a CUDA runtime statically into some of their libraries, where it would ask the driver
 * for its undocumented tables. They keep their symbol tables, so each call of that runtime is made to jump to ours.
 * A preloaded tool still sees only the driver's calls, as it would on a real card. */
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/runtime/runtime.h"

#if defined(__x86_64__)

static void write_jump(char *from, size_t room, void *to) {
    unsigned char jump[] = {0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0, 0x41, 0xff, 0xe3}; /* mov $to, %r11; jmp *%r11 */
    memcpy(jump + 2, &to, sizeof to);
    size_t offset = (uintptr_t)from % (size_t)getpagesize(), length = offset + sizeof jump;
    if (room < sizeof jump || mprotect(from - offset, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return;
    memcpy(from, jump, sizeof jump);
    mprotect(from - offset, length, PROT_READ | PROT_EXEC);
}

static void redirect_symbols(const char *file, char *base) {
    const Elf64_Ehdr *header = (const void *)file;
    const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB) continue;
        const Elf64_Sym *symbols = (const void *)(file + table->sh_offset);
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; symbol++) {
            const char *name = file + sections[table->sh_link].sh_offset + symbol->st_name;
            if (symbol->st_info != ELF64_ST_INFO(STB_LOCAL, STT_FUNC) || strncmp(name, "cuda", 4) != 0) continue;
            void *ours = sim_find_call(name);
            if (ours) write_jump(base + symbol->st_value, symbol->st_size, ours);
        }
    }
}

static int redirect_library(struct dl_phdr_info *library, UNUSED size_t size, UNUSED void *data) {
    static const char *const prefixes[] = {"libc10_cuda.", "libcaffe2_gpu.", "libtorch.", "libtorch_python."};
    bool is_torch = false;
    for (size_t i = 0; i < COUNT(prefixes); i++)
        is_torch |= strncmp(basename(library->dlpi_name), prefixes[i], strlen(prefixes[i])) == 0;
    if (!is_torch) return 0;
    int descriptor = open(library->dlpi_name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return 0;
    size_t bytes = (size_t)lseek(descriptor, 0, SEEK_END);
    char *file = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED) return 0;
    redirect_symbols(file, (char *)library->dlpi_addr);
    munmap(file, bytes);
    return 0;
}

static void redirect_libraries(void) { dl_iterate_phdr(redirect_library, NULL); }

void replace_embedded_runtimes(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (runtime_version < 12000) pthread_once(&once, redirect_libraries);
}

#else

void replace_embedded_runtimes(void) {}

#endif
