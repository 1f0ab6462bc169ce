// What a run left on disk, in a form that two runs can be compared by.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/sha256.hpp"
#include "detcore/api/run_observer.hpp"

namespace reprise {

struct WrittenVersion {
    uint32_t mode = 0;      // with its kind; zero if nothing is there
    Sha256Digest digest{};  // of its content or link target

    bool operator==(const WrittenVersion&) const = default;
};

// For each host path that the guest changed or tried to.
// A path where there was nothing before the run and is nothing after it is left out.
using WrittenState = std::map<std::string, WrittenVersion>;

// Watches one run.
class WrittenFiles : public RunObserver {
public:
    WrittenFiles();
    ~WrittenFiles() override;

    Subscriptions get_subscriptions() const override { return {.changes = true, .allows_deferred = true}; }
    ByteRange before_change(const PendingChange& change) override;
    void on_deferred_change(const DeferredChange& change) override;

    // Reads the disk: call it when the run is over and before it is undone.
    WrittenState read_state() const;

private:
    struct Changes;
    std::unique_ptr<Changes> changes_;
};

// Sorted.
std::vector<std::string> find_differing_outputs(const WrittenState& first, const WrittenState& second);

}  // namespace reprise
