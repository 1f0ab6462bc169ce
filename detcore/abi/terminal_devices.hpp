// The paths of the guest's terminals, and their device numbers.
#pragma once

#include <linux/major.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace reprise {

struct TerminalDevice {
    uint16_t major;
    uint16_t minor;
    bool operator==(const TerminalDevice&) const = default;
};

constexpr TerminalDevice controlling_device{TTYAUX_MAJOR, 0};
constexpr TerminalDevice master_device{TTYAUX_MAJOR, 2};
constexpr TerminalDevice make_slave_device(int number) {
    return {UNIX98_PTY_SLAVE_MAJOR, static_cast<uint16_t>(number)};
}

constexpr uint16_t default_slave_mode = 0620;

// For a path that is known to exist, with no symlink in it.
constexpr std::optional<TerminalDevice> find_terminal_device(std::string_view path) {
    constexpr std::string_view directory = "/dev/pts/";
    if (path == "/dev/tty") return controlling_device;
    if (path == "/dev/ptmx" || path == "/dev/pts/ptmx") return master_device;
    if (!path.starts_with(directory)) return std::nullopt;
    int number = 0;
    for (const char digit : path.substr(directory.size())) number = 10 * number + (digit - '0');
    return make_slave_device(number);
}

// The stub leaves the opening of one to the tracer, with this in WaitState::terminal.
struct TerminalOpenRequest {
    TerminalDevice device;
    uint32_t flags;
};

}  // namespace reprise
