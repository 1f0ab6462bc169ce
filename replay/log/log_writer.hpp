// Streams records to a run log. Its memory grows only with the number of distinct paths.
#pragma once

#include <string>
#include <unordered_map>

#include "base/worker_queue.hpp"
#include "hostinput/rules.hpp"
#include "replay/log/block_file.hpp"
#include "replay/log/codec.hpp"
#include "replay/log/records.hpp"
#include "replay/log/run_setup.hpp"

namespace reprise {

class LogWriter {
public:
    // `sink` is called on another thread.
    LogWriter(ByteSink sink, const RunSetup& setup);

    // An event's index is its position in the log. The log reads as truncated until a RunEnd is written.
    void write(const Event& event);
    void write(const LogRecord& record);

private:
    void put_path(std::string_view path);
    void flush();

    WorkerQueue<std::string> blocks_;
    Encoder encoder_;
    std::unordered_map<std::string, uint64_t, PathHash, std::equal_to<>> path_numbers_;
    VirtualTime time_ = VirtualTime::start;
};

}  // namespace reprise
