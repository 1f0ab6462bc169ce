#include "base/sha256.hpp"

// The EVP interface loads providers and a configuration file first, which takes longer than a short run.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>

namespace reprise {

Sha256::Sha256() : state_(std::make_unique<SHA256_CTX>()) { SHA256_Init(state_.get()); }
Sha256::Sha256(Sha256&&) noexcept = default;
Sha256& Sha256::operator=(Sha256&&) noexcept = default;
Sha256::~Sha256() = default;

Sha256& Sha256::update(std::string_view bytes) {
    SHA256_Update(state_.get(), bytes.data(), bytes.size());
    return *this;
}

Sha256Digest Sha256::finish() {
    Sha256Digest digest;
    SHA256_Final(digest.data(), state_.get());
    return digest;
}

Sha256Digest sha256(std::string_view bytes) { return Sha256().update(bytes).finish(); }

std::optional<Sha256Digest> sha256_of_file(int fd) {
    Sha256 hash;
    std::array<char, 65536> chunk;
    for (off_t offset = 0;;) {
        const ssize_t size = ::pread(fd, chunk.data(), chunk.size(), offset);
        if (size == 0) return hash.finish();
        if (size < 0 && errno == EINTR) continue;
        if (size < 0) return std::nullopt;
        hash.update({chunk.data(), static_cast<size_t>(size)});
        offset += size;
    }
}

std::string to_hex(std::string_view bytes) {
    static constexpr std::string_view digits = "0123456789abcdef";
    std::string hex;
    for (const char byte : bytes) {
        hex += digits[static_cast<uint8_t>(byte) >> 4];
        hex += digits[static_cast<uint8_t>(byte) & 15];
    }
    return hex;
}

std::string to_hex(const Sha256Digest& digest) {
    return to_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

std::optional<std::string> from_hex(std::string_view hex) {
    if (hex.size() % 2 != 0) return std::nullopt;
    std::string bytes;
    for (const char* pair = hex.begin(); pair != hex.end(); pair += 2) {
        uint8_t byte = 0;
        if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return std::nullopt;
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

std::optional<Sha256Digest> digest_from_hex(std::string_view hex) {
    Sha256Digest digest;
    const std::optional<std::string> bytes = from_hex(hex);
    if (!bytes || bytes->size() != digest.size()) return std::nullopt;
    std::memcpy(digest.data(), bytes->data(), digest.size());
    return digest;
}

}  // namespace reprise
