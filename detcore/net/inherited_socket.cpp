#include "detcore/net/inherited_socket.hpp"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "detcore/abi/segment_state.hpp"
#include "detcore/net/proxy.hpp"

namespace reprise {
namespace {

class DiscardingConnection : public ExternalConnection {
public:
    std::optional<int> get_connect_result() override { return 0; }
    void send(std::string_view /*bytes*/) override {}
    void shutdown_write() override {}
    std::optional<Reply> receive(size_t /*max_size*/) override { return std::nullopt; }
};

// A shutdown of stdout's socket could overtake the output that is still in Reprise's pipe.
std::unique_ptr<ExternalConnection> connect_to_caller(const PassedSocket& socket) {
    if (!socket.forwards_output) return std::make_unique<DiscardingConnection>();
    const int fd = value(socket.entry->descriptor.fd);
    UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!copy) fail_errno("cannot pass descriptor {} to the command", fd);
    return make_host_connection(std::move(copy), !socket.entry->is_also_output);
}

class InheritedSocketSource : public ExternalSource {
public:
    InheritedSocketSource(const RunOptions& options, SharedState& shared, TaskTable& tasks,
                          Scheduler& scheduler, HostQueries& host_queries, ExternalIo& external_io,
                          PassedSocket socket)
        : shared_(shared),
          tasks_(tasks),
          scheduler_(scheduler),
          host_queries_(host_queries),
          external_io_(external_io),
          caller_(socket.forwards_output ? options.caller_descriptors.get() : nullptr),
          fd_(socket.entry != nullptr ? socket.entry->descriptor.fd : Fd::none),
          input_(socket.entry != nullptr && socket.entry->input ? &*socket.entry->input : nullptr),
          index_(socket.input_index),
          proxy_(std::make_unique<Proxy>(shared, *socket.proxy, std::move(socket.notify_socket),
                                         connect_to_caller(socket))) {
        shared_.open_input_count++;
    }

    bool is_awaited() const override {
        return !tasks_.command_status && is_guest_waiting() && get_requested_size() > 0;
    }

    void add_poll_fds(std::vector<pollfd>& descriptors) const override {
        if (is_awaited()) descriptors.push_back({input_->get_fd(), POLLIN, 0});
        if (const pollfd output = proxy_ ? proxy_->get_poll_fd() : pollfd{}; (output.events & POLLOUT) != 0)
            descriptors.push_back({output.fd, POLLOUT, 0});
    }

    void forward_output() override {
        if (!proxy_) return;
        proxy_->forward_output();
        if (!proxy_->is_closed()) return;
        proxy_.reset();
        end_input();
        // Otherwise a later run may still read what this one has not.
        if (caller_ != nullptr && !tasks_.command_status) caller_->release_socket(fd_);
    }

    void deliver_input() override {
        if (proxy_ && proxy_->get_connection().has_send_failed()) deliver_write_error();
        const size_t max_size = get_requested_size();
        if (max_size == 0) return;
        if (const std::optional<std::string> bytes = input_->read(offset_, max_size)) deliver_bytes(*bytes);
    }

    bool replay_event(const ExternalEvent& event) override {
        using enum ExternalEvent::Kind;
        if ((event.kind != standard_input && event.kind != write_error) || event.target != index_)
            return false;
        if (find_guest_socket() == nullptr) return true;
        if (event.kind == write_error) {
            deliver_write_error();
        } else if (!is_at_end_) {
            deliver_bytes(input_ != nullptr ? read_exactly(external_io_, *input_, offset_,
                                                           std::clamp<size_t>(event.size, 1, max_chunk_size))
                                            : "");
        }
        return true;
    }

private:
    static constexpr size_t max_chunk_size = 256 << 10;

    Socket* find_guest_socket() const { return proxy_ ? proxy_->find_guest_socket() : nullptr; }
    bool is_guest_waiting() const { return (scheduler_.get_awaited_channels() & channel::input) != 0; }

    // A poll requests input even when some is queued.
    size_t get_requested_size() const {
        const Socket* guest = find_guest_socket();
        if (input_ == nullptr || is_at_end_ || guest == nullptr ||
            (guest->receive_queue.size > 0 && !is_guest_waiting()))
            return 0;
        return std::min<size_t>(
            {shared_.input_requested[index_], proxy_->get_receive_capacity(), max_chunk_size});
    }

    // A replay delivers the recorded bytes in place of `live_bytes`.
    void deliver_bytes(const std::string& live_bytes) {
        std::string bytes = host_queries_.query_string([&] { return live_bytes; }).value_or("");
        bytes.resize(std::min(bytes.size(), locate_socket_table(shared_).blocks.get_free_bytes()));
        if (bytes.empty()) end_input();
        offset_ += bytes.size();
        shared_.input_requested[index_] = 0;
        external_io_.log_event(ExternalEvent::Kind::standard_input, index_, bytes.size());
        proxy_->deliver_bytes(std::move(bytes));
    }

    // The guest can still read what the peer sent before it closed.
    void deliver_write_error() {
        Socket* guest = find_guest_socket();
        if (guest == nullptr || std::exchange(guest->shut_for_writing, true)) return;
        shared_.time_slice.activity |= guest->channels & channel::any_guest;
        external_io_.log_event(ExternalEvent::Kind::write_error, index_, 0);
    }

    void end_input() {
        if (!std::exchange(is_at_end_, true)) shared_.open_input_count--;
    }

    SharedState& shared_;
    TaskTable& tasks_;
    Scheduler& scheduler_;
    HostQueries& host_queries_;
    ExternalIo& external_io_;
    CallerDescriptors* caller_;  // null unless this run forwards output
    Fd fd_;
    StandardInput* input_;  // null in a replay
    uint32_t index_;
    std::unique_ptr<Proxy> proxy_;  // null once the guest has closed its socket
    uint64_t offset_ = 0;
    bool is_at_end_ = false;
};

}  // namespace

std::unique_ptr<ExternalSource> make_inherited_socket_source(const RunOptions& options, SharedState& shared,
                                                             TaskTable& tasks, Scheduler& scheduler,
                                                             HostQueries& host_queries,
                                                             ExternalIo& external_io, PassedSocket socket) {
    return std::make_unique<InheritedSocketSource>(options, shared, tasks, scheduler, host_queries,
                                                   external_io, std::move(socket));
}

}  // namespace reprise
