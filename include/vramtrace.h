/* Optional calls for a job that runs under vramtrace. Nothing needs to be linked: without the recorder they do nothing.
 * Build the job as position-independent code, as compilers do by default. */
#ifndef VRAMTRACE_H
#define VRAMTRACE_H

#define VRAMTRACE_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef VRAMTRACE_BUILDING_RECORDER
#define VRAMTRACE_API __attribute__((visibility("default")))
#else
#define VRAMTRACE_API __attribute__((weak, visibility("default")))
#endif

/* Marks the start of a step. A job that marks its steps turns off their automatic detection. */
VRAMTRACE_API void vramtrace_step(void);

/* Labels what the calling thread allocates until the matching vramtrace_label_end(). Labels nest. */
VRAMTRACE_API void vramtrace_label_begin(const char *label);
VRAMTRACE_API void vramtrace_label_end(void);

/* Asks for a report on the memory as it is now. It is written to stderr shortly after; the call does not wait. */
VRAMTRACE_API void vramtrace_report(void);

#ifdef __cplusplus
}
#endif

#ifndef VRAMTRACE_BUILDING_RECORDER
#define vramtrace_step() (vramtrace_step ? vramtrace_step() : (void)0)
#define vramtrace_label_begin(label) (vramtrace_label_begin ? vramtrace_label_begin(label) : (void)0)
#define vramtrace_label_end() (vramtrace_label_end ? vramtrace_label_end() : (void)0)
#define vramtrace_report() (vramtrace_report ? vramtrace_report() : (void)0)
#endif

#endif
