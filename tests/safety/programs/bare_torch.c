/* PyTorch's own definitions of what the recorder interposes. */
#include "torch_hooks.h"

void report_block(uint64_t address, int64_t change, size_t allocated, size_t reserved, torch_device device) {}
void report_out_of_memory(int64_t size, size_t allocated, size_t reserved, torch_device device) {}
size_t look_up_rounding(size_t size) { return 0; }
