// Reads a run log as a stream. Throws an Error if it is cut short, damaged or from a newer release.
#pragma once

#include <deque>
#include <string>

#include "replay/log/block_file.hpp"
#include "replay/log/codec.hpp"
#include "replay/log/records.hpp"
#include "replay/log/run_setup.hpp"

namespace reprise {

class LogReader {
public:
    explicit LogReader(std::string file);
    LogReader(const LogReader&) = delete;

    const RunSetup& get_setup() const { return setup_; }

    // Null after the RunEnd. A record lives until the next call; an event's paths, as long as the reader.
    const LogRecord* next();

    // Skips other records.
    const Event* next_event();

private:
    void read_event();
    std::string_view read_path();
    template <size_t kind>
    void read_record(size_t record_kind);

    BlockReader blocks_;
    Decoder decoder_;
    RunSetup setup_;
    LogRecord record_;
    std::deque<std::string> paths_;
    uint64_t event_count_ = 0;
    VirtualTime time_ = VirtualTime::start;
};

}  // namespace reprise
