// The stub's ELF file, embedded in the reprise binary.
#pragma once

#include <span>

namespace reprise {

std::span<const std::byte> get_stub_image();

}  // namespace reprise
