// SHA-256 of bytes and of files.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct SHA256state_st;

namespace reprise {

using Sha256Digest = std::array<uint8_t, 32>;

class Sha256 {
public:
    Sha256();
    Sha256(Sha256&&) noexcept;
    Sha256& operator=(Sha256&&) noexcept;
    ~Sha256();

    Sha256& update(std::string_view bytes);
    Sha256Digest finish();

private:
    std::unique_ptr<SHA256state_st> state_;
};

Sha256Digest sha256(std::string_view bytes);

// Of the whole file, leaving its offset alone. Empty if it cannot be read.
std::optional<Sha256Digest> sha256_of_file(int fd);

std::string to_hex(std::string_view bytes);
std::string to_hex(const Sha256Digest& digest);
std::optional<std::string> from_hex(std::string_view hex);
std::optional<Sha256Digest> digest_from_hex(std::string_view hex);

}  // namespace reprise
