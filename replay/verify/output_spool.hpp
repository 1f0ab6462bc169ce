// Keeps a run's output on disk, to be compared with another run's or passed on late.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/unique_fd.hpp"
#include "detcore/api/run_observer.hpp"

namespace reprise {

class OutputSpool : public RunObserver {
public:
    Subscriptions get_subscriptions() const override { return {}; }
    bool on_output(Stream stream, std::string_view bytes) override;

    uint64_t size(Stream stream) const { return get_file(stream).size; }

    // Fills `bytes` from `offset` on, and shortens it at the end of the stream.
    void read(Stream stream, uint64_t offset, std::string& bytes) const;

    // Both streams, in the order in which they came.
    void forward_to(RunObserver& reader) const;

private:
    struct File {
        UniqueFd fd;  // has no name, so that nothing is left behind
        uint64_t size = 0;
    };
    struct Segment {
        Stream stream;
        uint64_t begin;
        uint64_t end;
    };

    const File& get_file(Stream stream) const { return files_[static_cast<size_t>(stream)]; }

    std::array<File, 2> files_;
    std::vector<Segment> segments_;
};

}  // namespace reprise
