#include "replay/log/stream_hash.hpp"

#include <xxhash.h>

namespace reprise {

StreamHash::StreamHash() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
    XXH3_64bits_reset(state_.get());
}

void StreamHash::add(std::string_view bytes) {
    XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
    size_ += bytes.size();
}

OutputDigest StreamHash::digest() const { return {size_, XXH3_64bits_digest(state_.get())}; }

}  // namespace reprise
