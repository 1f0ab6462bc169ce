// Binary serialization for the files that Reprise stores. A struct opts in with an overload of `fields` that
// ties its members, shared by Encoder and Decoder.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "base/error.hpp"

namespace reprise {

template <typename T, typename Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

// What logs, schedules and recordings are written with, and the newest that can be read.
constexpr uint32_t current_format_version = 2;

template <typename T>
struct AddedField {
    uint32_t version;
    T& member;
    std::remove_const_t<T> legacy_value;
};

// For `fields`: a member that files have from `version` on. In an older file it reads as `legacy_value`.
//
//     return std::tuple_cat(std::tie(it.seed), add_field_since(2, it.pace, version_1_clock_pace));
template <typename T>
std::tuple<AddedField<T>> add_field_since(uint32_t version, T& member,
                                          std::remove_const_t<T> legacy_value = {}) {
    return AddedField<T>{version, member, std::move(legacy_value)};
}

class Encoder {
public:
    template <typename... Values>
    void operator()(const Values&... values) {
        (put(values), ...);
    }

    // Eight bytes: shorter than a varint for a hash.
    void write_fixed64(uint64_t word) { append(&word, sizeof word); }

    std::string_view bytes() const { return {buffer_.data(), size_}; }
    void clear() { size_ = 0; }

private:
    static constexpr size_t max_varint_size = 10;

    char* reserve(size_t size) {
        if (buffer_.size() - size_ < size) buffer_.resize(2 * (size_ + size));
        return buffer_.data() + size_;
    }
    void append(const void* data, size_t size) {
        std::memcpy(reserve(size), data, size);
        size_ += size;
    }
    // Logging spends most of its time here, on arguments whose lengths no branch predictor can learn.
    [[gnu::always_inline]] void write_varint(uint64_t number) {
        if (number >> 56 != 0) return write_long_varint(number);
        const auto size = static_cast<size_t>(std::bit_width(number | 1) + 6) / 7;
        uint64_t word = (number & 0x0fff'ffff) | (number & 0x00ff'ffff'f000'0000) << 4;
        word = (word & 0x0000'3fff'0000'3fff) | (word & 0x0fff'c000'0fff'c000) << 2;
        word = (word & 0x007f'007f'007f'007f) | (word & 0x3f80'3f80'3f80'3f80) << 1;
        word |= uint64_t{0x0080'8080'8080'8080} >> (64 - 8 * size);
        std::memcpy(reserve(sizeof word), &word, sizeof word);
        size_ += size;
    }
    void write_long_varint(uint64_t number) {
        char* const start = reserve(max_varint_size);
        char* next = start;
        for (; number >= 0x80; number >>= 7) *next++ = static_cast<char>(number | 0x80);
        *next++ = static_cast<char>(number);
        size_ += static_cast<size_t>(next - start);
    }

    template <typename T>
    void put(const T& value) {
        if constexpr (std::is_enum_v<T>) {
            put(static_cast<std::underlying_type_t<T>>(value));
        } else if constexpr (std::is_signed_v<T>) {
            write_varint((static_cast<uint64_t>(value) << 1) ^ (value < 0 ? UINT64_MAX : 0));
        } else if constexpr (std::is_unsigned_v<T>) {
            write_varint(value);
        } else if constexpr (std::is_convertible_v<T, std::string_view>) {
            write_varint(value.size());
            append(value.data(), value.size());
        } else {
            std::apply([this](auto&&... members) { (*this)(members...); }, fields(value));
        }
    }
    template <typename T>
    void put(const AddedField<T>& field) {
        put(field.member);
    }
    template <typename T>
    void put(const std::optional<T>& value) {
        put(value.has_value());
        if (value) put(*value);
    }
    template <typename T>
    void put(const std::vector<T>& values) {
        write_varint(values.size());
        for (const T& value : values) put(value);
    }
    template <size_t size>
    void put(const std::array<uint8_t, size>& digest) {
        append(digest.data(), size);
    }

    std::string buffer_;
    size_t size_ = 0;
};

// Throws an Error that names the file if the input is malformed.
class Decoder {
public:
    Decoder(std::string_view bytes, std::string_view file, uint32_t version = current_format_version)
        : bytes_(bytes), file_(file), version_(version) {}

    template <typename... Values>
    void operator()(Values&... values) {
        (get(values), ...);
    }

    template <typename T>
    T read() {
        T value{};
        get(value);
        return value;
    }

    uint64_t read_fixed64() {
        uint64_t word = 0;
        std::memcpy(&word, read_bytes(sizeof word).data(), sizeof word);
        return word;
    }

    bool empty() const { return bytes_.empty(); }

    void require(bool condition, std::string_view message) const {
        if (!condition) [[unlikely]]
            fail_corrupt(message);
    }

private:
    [[noreturn, gnu::cold]] void fail_corrupt(std::string_view reason) const {
        fail("{} is damaged: {}", file_, reason);
    }

    std::string_view read_bytes(uint64_t size) {
        require(size <= bytes_.size(), "a record runs past the end of its block");
        const std::string_view taken = bytes_.substr(0, size);
        bytes_.remove_prefix(size);
        return taken;
    }
    uint64_t read_varint() {
        uint64_t number = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            const auto byte = static_cast<uint8_t>(read_bytes(1).front());
            number |= uint64_t{byte & 0x7fU} << shift;
            if (byte < 0x80) return number;
        }
        fail_corrupt("unterminated varint");
    }

    template <typename T>
    void get(T& value) {
        if constexpr (std::is_enum_v<T>) {
            value = static_cast<T>(read<std::underlying_type_t<T>>());
        } else if constexpr (std::is_signed_v<T>) {
            const uint64_t zigzag = read_varint();
            value = static_cast<T>((zigzag >> 1) ^ -(zigzag & 1));
        } else if constexpr (std::is_unsigned_v<T>) {
            value = static_cast<T>(read_varint());
        } else if constexpr (std::is_same_v<T, std::string>) {
            value = read_bytes(read_varint());
        } else {
            std::apply([this](auto&&... members) { (*this)(members...); }, fields(value));
        }
    }
    template <typename T>
    void get(AddedField<T>& field) {
        field.member = version_ >= field.version ? read<T>() : std::move(field.legacy_value);
    }
    template <typename T>
    void get(std::optional<T>& value) {
        value = read<bool>() ? std::optional(read<T>()) : std::nullopt;
    }
    template <typename T>
    void get(std::vector<T>& values) {
        values.clear();
        for (uint64_t remaining = read_varint(); remaining > 0; --remaining) values.push_back(read<T>());
    }
    template <size_t size>
    void get(std::array<uint8_t, size>& digest) {
        const std::string_view bytes = read_bytes(size);
        std::memcpy(digest.data(), bytes.data(), bytes.size());
    }

    std::string_view bytes_;
    std::string_view file_;
    uint32_t version_;
};

}  // namespace reprise
