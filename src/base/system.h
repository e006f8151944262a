/* What /proc and the clock say. Safe inside the job: no allocation, no stdio streams. */
#ifndef VRAMTRACE_BASE_SYSTEM_H
#define VRAMTRACE_BASE_SYSTEM_H

#include <stdint.h>
#include <sys/types.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

uint64_t wall_clock_ms(void);
uint64_t steady_clock_ms(void);
void sleep_ms(unsigned milliseconds);

/* Reads the start of a file as a string, which is empty on failure. Returns its length. */
size_t read_small_file(const char *path, char *text, size_t capacity);

/* The number on the line that starts with that key, or zero. */
uint64_t number_after(const char *text, const char *key);

enum { SELF = INT32_MIN };
size_t read_process_file(pid_t pid, const char *name, char *text, size_t capacity);

/* The start of its program's name, which unlike its arguments is there even while the process is stuck. */
enum { PROCESS_NAME_SIZE = 32 };
void process_name(pid_t pid, char name[PROCESS_NAME_SIZE]);

/* Zero if there is no such process, or it has ended. */
uint64_t process_start_ticks(pid_t pid);

/* Zero if there is no such process. */
pid_t process_parent(pid_t pid);

/* Equal for two processes when a pid means the same to both. */
uint64_t pid_space(void);

/* How many processes the kernel has killed for lack of RAM in the caller's cgroup. */
uint64_t cgroup_oom_kills(void);

/* The bytes of RAM that the caller may still take: the least of what the machine has and of the room in each enclosing
 * cgroup. Page cache counts as room, and files in RAM do not. UINT64_MAX if nothing says. */
uint64_t host_memory_room(void);

#endif
