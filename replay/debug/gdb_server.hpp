// Serves one gdb session on a replay, over the remote serial protocol in all-stop mode.
#pragma once

#include "replay/debug/gdb_connection.hpp"
#include "replay/debug/gdb_files.hpp"
#include "replay/debug/timeline.hpp"

namespace reprise {

class GdbServer {
public:
    // Replays up to the first stop, which may take longer than gdb waits for a reply.
    GdbServer(DebugOptions options, std::optional<uint64_t> event);

    // Returns when gdb detaches, kills the process or disconnects.
    void serve(UniqueFd socket);

private:
    std::string handle_packet(std::string_view packet);
    std::string handle_query(std::string_view packet);
    std::string handle_transfer(std::string_view request);
    std::string handle_monitor_command(const std::string& command);
    std::string handle_trap_packet(std::string_view packet);
    std::string handle_resume_actions(std::string_view actions);
    std::string resume(const std::function<TimelineStop()>& run);
    std::string format_stop_reply() const;
    std::string format_thread_id(GuestId thread) const;
    static GuestId parse_thread_id(std::string_view text);
    Traps get_traps() const;

    DebugOptions options_;
    std::optional<GdbConnection> connection_;
    DebugTimeline timeline_;
    GdbFiles files_;
    TimelineStop last_stop_;
    std::optional<TimelineStop> pending_stop_;  // of a thread that gdb had not resumed
    GuestId register_thread_;
    GuestId resume_thread_ = GuestId::none;
    std::multiset<GuestAddress> breakpoints_;
    std::multiset<Watchpoint> watchpoints_;
    bool is_finished_ = false;
};

}  // namespace reprise
