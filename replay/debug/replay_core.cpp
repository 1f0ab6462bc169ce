#include "replay/debug/replay_core.hpp"

#include <sys/wait.h>

#include "base/error.hpp"
#include "detcore/debug/core_file.hpp"
#include "replay/debug/replay_cursor.hpp"
#include "replay/recording/atomic_file.hpp"

namespace reprise {

uint64_t write_replay_core(const DebugOptions& options, std::optional<uint64_t> event,
                           const std::string& path) {
    const AtomicFile file(path);
    ReplayCursor cursor(options, [] { return false; });
    cursor.disable_checkpoints();
    cursor.start_after_event(event.value_or(UINT64_MAX));

    const DebugStop& stop = cursor.get_stop();
    const int signal =
        stop.kind == DebugStop::Kind::exit && WIFSIGNALED(stop.status) ? WTERMSIG(stop.status) : 0;
    if (!write_core_file(file.fd(), cursor.get_process(), {options.target.process, stop.thread, signal}))
        fail_errno("--core: cannot write {}", path);
    file.commit();
    return stop.event_count;
}

}  // namespace reprise
