#include "replay/debug/gdb_server.hpp"

#include <bit>
#include <ranges>

#include "base/error.hpp"
#include "detcore/debug/process_view.hpp"
#include "replay/debug/gdb_architecture.hpp"
#include "replay/debug/loaded_objects.hpp"

namespace reprise {
namespace {

constexpr std::string_view supported_features =
    "PacketSize=40000;QStartNoAckMode+;multiprocess+;swbreak+;hwbreak+;vContSupported+;ReverseContinue+;"
    "ReverseStep+;qXfer:features:read+;qXfer:auxv:read+;qXfer:exec-file:read+;qXfer:libraries-svr4:read+";

bool consume_prefix(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

std::string escape_xml_attribute(std::string_view text) {
    std::string escaped;
    for (const char byte : text)
        escaped +=
            std::string_view("&<>\"").contains(byte) ? fmt::format("&#{};", int{byte}) : std::string{byte};
    return escaped;
}

std::string describe_libraries(const StoppedProcess& process) {
    std::string xml = R"(<library-list-svr4 version="1.0">)";
    for (const LoadedLibrary& library : list_libraries(process))
        xml += fmt::format(R"(<library name="{}" lm="{:#x}" l_addr="{:#x}" l_ld="{:#x}" lmid="0x0"/>)",
                           escape_xml_attribute(library.path), value(library.link_map), library.load_bias,
                           value(library.dynamic_section));
    return xml + "</library-list-svr4>";
}

// The aligned pieces that debug registers can watch. Stops once there are too many.
std::vector<Watchpoint> split_watched_range(GuestAddress address, uint64_t size, bool includes_reads) {
    std::vector<Watchpoint> pieces;
    while (size > 0 && pieces.size() <= max_watchpoints) {
        const uint64_t piece_size =
            std::min(std::bit_floor(size), uint64_t{1} << std::countr_zero(value(address) | 8));
        pieces.push_back({address, static_cast<uint8_t>(piece_size), includes_reads});
        address = address + piece_size;
        size -= piece_size;
    }
    return pieces;
}

template <typename T>
void erase_one(std::multiset<T>& set, const T& element) {
    set.extract(element);
}

}  // namespace

GdbServer::GdbServer(DebugOptions options, std::optional<uint64_t> event)
    : options_(std::move(options)),
      timeline_(options_, event, [this] { return connection_ && connection_->is_interrupted(); }),
      last_stop_{.thread = timeline_.get_current_thread()},
      register_thread_(last_stop_.thread) {}

void GdbServer::serve(UniqueFd socket) {
    connection_.emplace(std::move(socket));
    while (!is_finished_) {
        const std::optional<std::string> packet = connection_->receive_packet();
        if (!packet) return;
        try {
            connection_->send_packet(handle_packet(*packet));
        } catch (const Error& error) {
            if (!timeline_.has_process()) throw;
            options_.print_message(error.what());
            connection_->send_packet("E01");
        }
    }
}

// An empty reply says that the packet is not supported.
std::string GdbServer::handle_packet(std::string_view packet) {
    const StoppedProcess& process = timeline_.get_process();
    if (packet == "?") return format_stop_reply();
    if (packet == "g") return encode_hex(serialize_registers(process, register_thread_));
    if (consume_prefix(packet, "m")) {
        constexpr uint64_t max_size = 1 << 20;
        const GuestAddress address{take_hex_number(packet)};
        const std::string bytes = process.read_memory(address, std::min(take_hex_number(packet), max_size));
        return bytes.empty() ? "E0e" : encode_hex(bytes);
    }
    if (packet.starts_with('G') || packet.starts_with('P') || packet.starts_with('M'))
        fail("a replay is read-only: the debugger cannot change memory or registers, or call functions");
    if (packet.starts_with('Z') || packet.starts_with('z')) return handle_trap_packet(packet);
    if (consume_prefix(packet, "Hg")) {
        const GuestId thread = parse_thread_id(packet);
        register_thread_ = thread != GuestId::none ? thread : last_stop_.thread;
        return "OK";
    }
    if (consume_prefix(packet, "Hc")) {
        resume_thread_ = parse_thread_id(packet);
        return "OK";
    }
    if (consume_prefix(packet, "T"))
        return std::ranges::contains(process.list_threads(), parse_thread_id(packet)) ? "OK" : "E03";
    if (packet == "vCont?") return "vCont;c;C;s;S";
    if (consume_prefix(packet, "vCont;")) return handle_resume_actions(packet);
    if (packet == "bc" || packet == "bs") {
        pending_stop_.reset();
        // When gdb resumes all threads it names none, and steps the one whose registers it has just read.
        const GuestId thread = resume_thread_ != GuestId::none ? resume_thread_ : register_thread_;
        return resume([&] {
            return timeline_.run_backward(get_traps(), packet == "bs" ? std::optional(thread) : std::nullopt);
        });
    }
    if (consume_prefix(packet, "vFile:")) return files_.handle_request(process, packet);
    is_finished_ = packet == "k" || packet.starts_with('D') || packet.starts_with("vKill");
    return is_finished_ ? "OK" : handle_query(packet);
}

std::string GdbServer::handle_query(std::string_view packet) {
    if (packet.starts_with("qSupported")) return std::string(supported_features);
    if (packet == "QStartNoAckMode") {
        connection_->disable_acknowledgements();
        return "OK";
    }
    if (packet.starts_with("qAttached")) return "0";
    if (packet == "qC") return "QC" + format_thread_id(last_stop_.thread);
    if (packet == "qfThreadInfo") {
        std::string reply;
        for (const GuestId thread : timeline_.get_process().list_threads())
            reply += (reply.empty() ? "m" : ",") + format_thread_id(thread);
        return reply;
    }
    if (packet == "qsThreadInfo") return "l";
    if (consume_prefix(packet, "qXfer:")) return handle_transfer(packet);
    if (consume_prefix(packet, "qRcmd,")) return handle_monitor_command(decode_hex(packet));
    return "";
}

// `request` is OBJECT:read:ANNEX:OFFSET,SIZE.
std::string GdbServer::handle_transfer(std::string_view request) {
    const StoppedProcess& process = timeline_.get_process();
    std::string object;
    if (request.starts_with("features:read:")) {
        object = describe_target();
    } else if (request.starts_with("auxv:read:")) {
        object = read_auxiliary_vector(process);
    } else if (request.starts_with("exec-file:read:")) {
        object = process.get_program_path();
    } else if (request.starts_with("libraries-svr4:read:")) {
        object = describe_libraries(process);
    } else {
        return "";
    }
    request.remove_prefix(request.rfind(':') + 1);
    object.erase(0, take_hex_number(request));
    const uint64_t size = take_hex_number(request);
    return (object.size() > size ? "m" : "l") + object.substr(0, size);
}

std::string GdbServer::handle_monitor_command(const std::string& command) {
    const std::string output = command == "when"
                                   ? fmt::format("Event {}\n", timeline_.get_event_count())
                                   : "The only monitor command is `when`, which prints the last event.\n";
    connection_->send_packet("O" + encode_hex(output));
    return "OK";
}

// `packet` is ZTYPE,ADDRESS,SIZE to insert and zTYPE,ADDRESS,SIZE to remove.
std::string GdbServer::handle_trap_packet(std::string_view packet) {
    enum class TrapType : uint8_t { software, hardware, write, read, access };
    const bool inserts = packet.starts_with('Z');
    packet.remove_prefix(1);
    const auto type = static_cast<TrapType>(take_hex_number(packet));
    const GuestAddress address{take_hex_number(packet)};
    if (type <= TrapType::hardware) {
        if (inserts && address == GuestAddress::null) return "E0e";
        inserts ? void(breakpoints_.insert(address)) : erase_one(breakpoints_, address);
        return "OK";
    }
    // x86 cannot watch only reads, and gdb emulates that with an access watchpoint.
    if (type != TrapType::write && type != TrapType::access) return "";
    constexpr GuestAddress user_space_end{0x7fff'ffff'f000};
    std::multiset<Watchpoint> watchpoints = watchpoints_;
    for (const Watchpoint& piece :
         split_watched_range(address, take_hex_number(packet), type == TrapType::access)) {
        if (piece.address >= user_space_end) return "E0e";
        inserts ? void(watchpoints.insert(piece)) : erase_one(watchpoints, piece);
    }
    if (std::set<Watchpoint>(std::from_range, watchpoints).size() > max_watchpoints)
        fail("watchpoints can cover at most {} aligned words of 8 bytes", max_watchpoints);
    watchpoints_ = std::move(watchpoints);
    return "OK";
}

Traps GdbServer::get_traps() const {
    return {{std::from_range, breakpoints_}, {std::from_range, watchpoints_}};
}

// The recording decides which threads run and which signals they get, so only a step action matters.
std::string GdbServer::handle_resume_actions(std::string_view actions) {
    std::optional<GuestId> stepping_thread;
    if (actions.starts_with('s') || actions.starts_with('S')) {
        const std::string_view action = actions.substr(0, actions.find(';'));
        const GuestId thread =
            action.contains(':') ? parse_thread_id(action.substr(action.find(':') + 1)) : GuestId::none;
        stepping_thread = thread != GuestId::none ? thread : last_stop_.thread;
    }
    // While it steps one thread alone, gdb cannot take another's stop. It gets that at its next resumption.
    const bool steps_alone = stepping_thread && !actions.contains(';');
    return resume([&] {
        std::optional<TimelineStop> stop = std::exchange(pending_stop_, std::nullopt);
        if (!stop || steps_alone) stop = timeline_.run_forward(get_traps(), stepping_thread);
        if (!steps_alone || stop->thread == stepping_thread ||
            !std::ranges::contains(timeline_.get_process().list_threads(), *stepping_thread))
            return *stop;
        pending_stop_ = stop;
        return TimelineStop{.thread = *stepping_thread};
    });
}

std::string GdbServer::resume(const std::function<TimelineStop()>& run) {
    try {
        last_stop_ = run();
    } catch (const DebugInterrupt&) {
        connection_->clear_interrupt();
        last_stop_ = {TimelineStop::Reason::signal, timeline_.get_current_thread(), SIGINT};
    } catch (const Error& error) {
        if (!timeline_.has_process()) throw;
        options_.print_message(error.what());
        last_stop_ = {TimelineStop::Reason::signal, timeline_.get_current_thread(), 0};
    }
    register_thread_ = last_stop_.thread;
    return format_stop_reply();
}

std::string GdbServer::format_stop_reply() const {
    using enum TimelineStop::Reason;
    const auto& [reason, thread, signal_number, piece] = last_stop_;
    std::string reply =
        fmt::format("T{:02x}thread:{};", to_gdb_signal(reason == signal ? signal_number : SIGTRAP),
                    format_thread_id(thread));
    if (reason == breakpoint) reply += "swbreak:;";
    if (reason == watchpoint)
        reply += fmt::format("{}:{:x};", piece.includes_reads ? "awatch" : "watch", value(piece.address));
    if (reason == history_begin) reply += "replaylog:begin;";
    if (reason == history_end) reply += "replaylog:end;";
    return reply;
}

std::string GdbServer::format_thread_id(GuestId thread) const {
    return fmt::format("p{:x}.{:x}", value(options_.target.process), value(thread));
}

// `text` is [pPROCESS.]THREAD. None stands for any thread or for all.
GuestId GdbServer::parse_thread_id(std::string_view text) {
    text.remove_prefix(text.find('.') + 1);
    if (text.starts_with('-') || text.starts_with('p')) return GuestId::none;
    return GuestId{static_cast<int32_t>(take_hex_number(text))};
}

}  // namespace reprise
