// Decodes the entries of RunEnd::uncontrolled, which a log stores as text.
#pragma once

#include <cstdint>
#include <string_view>

namespace reprise {

enum class UncontrolledKind : uint8_t {
    file,            // events hold the digests of what was read from it
    failed_syscall,  // an event holds the error
    untraced,        // no event shows its value
};

// The log format fixes both markers: an absolute path, and the name of the errno as a suffix.
constexpr UncontrolledKind decode_uncontrolled_kind(std::string_view entry) {
    if (entry.starts_with('/')) return UncontrolledKind::file;
    return entry.ends_with("ENOSYS") ? UncontrolledKind::failed_syscall : UncontrolledKind::untraced;
}

}  // namespace reprise
