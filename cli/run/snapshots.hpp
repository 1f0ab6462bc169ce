// The copies that --snapshot asks for. What the command changes in them reaches the originals, however it
// ends.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "detcore/api/run_options.hpp"
#include "hostinput/snapshot.hpp"

namespace reprise {

class Snapshots {
public:
    // Clears up after killed invocations, copies each path, and points `options` at the copies.
    Snapshots(std::span<const std::string> paths, RunOptions& options);
    Snapshots(const Snapshots&) = delete;
    Snapshots& operator=(const Snapshots&) = delete;
    ~Snapshots();  // writes back, if that is still to be done

    std::span<const HostInputSnapshot> get_all() const { return snapshots_; }

    // Call after the last run. Reports each path that could not be written back.
    void write_back();

private:
    Snapshots() = default;

    std::vector<HostInputSnapshot> snapshots_;
    bool written_back_ = false;
};

}  // namespace reprise
