// The packet layer of gdb's remote serial protocol.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/unique_fd.hpp"

namespace reprise {

class GdbConnection {
public:
    explicit GdbConnection(UniqueFd socket) : socket_(std::move(socket)) {}

    // Nothing once gdb has disconnected.
    std::optional<std::string> receive_packet();

    // Escapes `payload`, so it may be binary.
    void send_packet(std::string_view payload);

    void disable_acknowledgements() { sends_acknowledgements_ = false; }

    // Whether gdb has sent Ctrl-C since the last clear_interrupt(), or disconnected. Does not block.
    bool is_interrupted();
    void clear_interrupt() { has_interrupt_ = false; }

private:
    bool receive_bytes(int flags);
    void skip_to_packet();
    void send_bytes(std::string_view bytes);

    UniqueFd socket_;
    std::string input_;
    bool sends_acknowledgements_ = true;
    bool has_interrupt_ = false;
    bool is_closed_ = false;
};

std::string encode_hex(std::string_view bytes);
std::string decode_hex(std::string_view digits);

// Consumes a hexadecimal number and the separator after it. Throws an Error if there is no number.
uint64_t take_hex_number(std::string_view& text);

}  // namespace reprise
