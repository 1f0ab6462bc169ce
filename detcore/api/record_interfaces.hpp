// The engine's record and replay interfaces. See docs/recording.md.
//
// A run takes two kinds of input from the host. *Recorded results* are those of lookups, permission checks
// and namespace changes: a replay returns them and never passes a guest path to the kernel. *Recorded files*
// are numbered files that a replay opens, reads, maps and writes instead of the host's.
#pragma once

#include <span>
#include <string_view>

#include "detcore/api/run_observer.hpp"

namespace reprise {

// The guest is about to access `range` of a host file, and is stopped meanwhile.
struct FileUse {
    uint32_t file_id;
    int fd;                 // the file, open for reading here; dup it to keep it
    std::string_view path;  // as the guest wrote it
    uint64_t size;          // when the guest first opened it
    ByteRange range;
    bool may_change;  // the guest can write to it
};

class HostRecorder {
public:
    virtual ~HostRecorder() = default;
    virtual void record_results(std::string_view bytes) = 0;

    // Returns the byte range of the file that needs no further calls.
    virtual ByteRange record_file(const FileUse& use) = 0;

    // Blocks until no read of file `file_id` is pending, so that it may be modified.
    virtual void flush_file(uint32_t file_id) = 0;
};

struct WrittenRecordedFile {
    uint64_t dev;  // and `ino`: as in the events
    uint64_t ino;
    uint32_t file_id;
    bool lacks_original_content;  // it has zeros where the guest neither read nor wrote
};

// The run's working directory must hold its recorded files: see recorded_file_names.hpp.
class RecordedHost {
public:
    virtual ~RecordedHost() = default;

    // Returns the number of bytes written to `buffer`; 0 at the end of the results.
    virtual size_t read_results(std::span<std::byte> buffer) = 0;

    // At the end of the run, for each recorded file that the guest has written.
    virtual void on_written_file(const WrittenRecordedFile& /*file*/) {}
};

}  // namespace reprise
