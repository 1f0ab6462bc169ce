// The secret key of a run whose random bytes must be unpredictable.
#pragma once

#include <unistd.h>

#include "base/error.hpp"
#include "detcore/abi/chacha20.hpp"

namespace reprise {

inline EntropyKey generate_entropy_key() {
    EntropyKey key;
    if (::getentropy(key.data(), key.size()) != 0) fail_errno("cannot generate the entropy key");
    return key;
}

}  // namespace reprise
