#include "detcore/engine/stub_image.hpp"

namespace reprise {

std::span<const std::byte> get_stub_image() {
    // Unlike .incbin, #embed puts the file among the dependencies that a compiler cache checks.
    static constexpr unsigned char image[] = {
#embed STUB_FILE
    };
    return std::as_bytes(std::span(image));
}

}  // namespace reprise
