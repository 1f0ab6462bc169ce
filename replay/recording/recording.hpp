// Opens a recording. Throws an Error if it is cut short, damaged, hostile or from a newer release.
#pragma once

#include "base/locked_directory.hpp"
#include "replay/recording/layout.hpp"

namespace reprise {

class ArchiveReader;

// Reads only the header entries.
RecordingStart read_recording_start(const std::string& file);
RecordingStart read_recording_start(ArchiveReader& archive);

// Far more than any real recording of this file's size unpacks to.
uint64_t get_default_unpack_bound(const std::string& file);

// A validated recording, unpacked into a private directory that the destructor removes.
class Recording {
public:
    // Also refuses one whose guest was offered instructions that this CPU lacks.
    Recording(const std::string& file, uint64_t max_bytes);

    const std::string& get_path() const { return file_; }
    const RecordingStart& get_start() const { return start_; }
    const RecordingEnd& get_end() const { return end_; }
    const std::string& get_directory() const { return directory_.get_path(); }

    // `stream` is one of those in layout.hpp.
    std::string get_stream_path(const char* stream) const;

private:
    std::string file_;
    LockedDirectory directory_{"replays"};
    RecordingStart start_;
    RecordingEnd end_;
};

}  // namespace reprise
