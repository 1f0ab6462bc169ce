#include "replay/debug/gdb_connection.hpp"

#include <sys/socket.h>

#include <array>
#include <charconv>

#include "base/error.hpp"

namespace reprise {

// False if nothing has arrived.
bool GdbConnection::receive_bytes(int flags) {
    std::array<char, 4096> buffer{};
    const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket_.get(), buffer.data(), buffer.size(), flags));
    if (size > 0) input_.append(buffer.data(), static_cast<size_t>(size));
    is_closed_ = is_closed_ || size == 0 || (size < 0 && errno != EAGAIN);
    return size > 0;
}

void GdbConnection::send_bytes(std::string_view bytes) {
    while (!bytes.empty() && !is_closed_) {
        const ssize_t size =
            TEMP_FAILURE_RETRY(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
        is_closed_ = size < 0;
        if (size > 0) bytes.remove_prefix(static_cast<size_t>(size));
    }
}

// A Ctrl-C that crosses a stop reply stays pending, since gdb may resume at once and does not repeat it.
void GdbConnection::skip_to_packet() {
    const size_t start = input_.find('$');
    has_interrupt_ |= input_.find('\x03') < start;
    input_.erase(0, start);
}

// A stream socket corrupts nothing, so checksums are not verified.
std::optional<std::string> GdbConnection::receive_packet() {
    constexpr size_t trailer_size = 3;  // #XX
    constexpr size_t max_input_size = 1 << 20;
    for (;;) {
        skip_to_packet();
        if (const size_t end = input_.find('#');
            end != std::string::npos && end + trailer_size <= input_.size()) {
            std::string payload = input_.substr(1, end - 1);
            input_.erase(0, end + trailer_size);
            if (sends_acknowledgements_) send_bytes("+");
            return payload;
        }
        if (input_.size() > max_input_size)
            fail("the debugger sent a packet of over {} bytes", max_input_size);
        if (!receive_bytes(0)) return std::nullopt;
    }
}

void GdbConnection::send_packet(std::string_view payload) {
    std::string escaped;
    for (const char byte : payload) {
        const bool is_special = std::string_view("#$}*").contains(byte);
        if (is_special) escaped += '}';
        escaped += static_cast<char>(is_special ? byte ^ 0x20 : byte);
    }
    unsigned checksum = 0;
    for (const char byte : escaped) checksum += static_cast<uint8_t>(byte);
    send_bytes(fmt::format("${}#{:02x}", escaped, checksum % 256));
}

bool GdbConnection::is_interrupted() {
    receive_bytes(MSG_DONTWAIT);
    skip_to_packet();
    return is_closed_ || has_interrupt_;
}

std::string encode_hex(std::string_view bytes) {
    std::string digits;
    for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<uint8_t>(byte));
    return digits;
}

std::string decode_hex(std::string_view digits) {
    std::string bytes;
    for (; digits.size() >= 2; digits.remove_prefix(2)) {
        std::string_view pair = digits.substr(0, 2);
        bytes += static_cast<char>(take_hex_number(pair));
    }
    return bytes;
}

uint64_t take_hex_number(std::string_view& text) {
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, 16);
    if (error != std::errc{}) fail("expected a hexadecimal number in the debugger's packet, at '{}'", text);
    text = {end == text.end() ? end : end + 1, text.end()};
    return number;
}

}  // namespace reprise
