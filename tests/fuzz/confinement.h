/* A trace names libraries, sources and processes. To the fuzzed code, nothing exists outside one folder. */
#ifndef VRAMTRACE_TESTS_FUZZ_CONFINEMENT_H
#define VRAMTRACE_TESTS_FUZZ_CONFINEMENT_H

/* The text must last. Until this is called, every path is refused. */
void confine_to(const char *folder);

#endif
