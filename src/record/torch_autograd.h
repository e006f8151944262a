#ifndef VRAMTRACE_RECORD_TORCH_AUTOGRAD_H
#define VRAMTRACE_RECORD_TORCH_AUTOGRAD_H

void autograd_forget(void);

#endif
