/* What a trace's file system allows, which decides how it is written. */
#ifndef VRAMTRACE_TRACE_FILE_SYSTEM_H
#define VRAMTRACE_TRACE_FILE_SYSTEM_H

/* A store to a mapping can raise SIGBUS on network and copy-on-write file systems, even with its blocks reserved. */
enum file_system_kind { FILE_SYSTEM_MAPPABLE, FILE_SYSTEM_NETWORK, FILE_SYSTEM_OTHER };

enum file_system_kind file_system_kind_of(int fd);

#endif
