/* The names by which libunwind is loaded. */
#ifndef VRAMTRACE_BASE_LIBUNWIND_H
#define VRAMTRACE_BASE_LIBUNWIND_H

#define SYSTEM_LIBUNWIND "libunwind.so.8"

/* packaging/carry-libraries renames its copy, so that a job which asks for libunwind never gets it. */
#define CARRIED_LIBUNWIND "libunwind.so.vramtrace"

#endif
