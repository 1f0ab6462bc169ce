// The size and hash of one output stream, as the end of a log has them.
#pragma once

#include <memory>
#include <string_view>

#include "replay/log/records.hpp"

struct XXH3_state_s;

namespace reprise {

class StreamHash {
public:
    StreamHash();
    void add(std::string_view bytes);
    OutputDigest digest() const;

private:
    std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
    uint64_t size_ = 0;
};

}  // namespace reprise
