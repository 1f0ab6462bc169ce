#include "detcore/net/proxy.hpp"

#include "detcore/abi/socket_receive_queue.hpp"

namespace reprise {
namespace {

constexpr size_t max_delivery_size = 256 << 10;

}  // namespace

Proxy::Proxy(SharedState& shared, Socket& socket, UniqueFd notify_socket,
             std::unique_ptr<ExternalConnection> connection)
    : shared_(shared),
      table_(locate_socket_table(shared)),
      socket_(socket),
      guest_(socket.peer),
      notify_socket_(std::move(notify_socket)),
      connection_(std::move(connection)),
      is_stream_(socket.is_stream()),
      stage_(socket.stage == Socket::Stage::connected ? Stage::open : Stage::connecting) {
    if (is_stream_) configure_doorbell(this->get_notify_fd());
}

void Proxy::close() {
    table_.blocks.clear(socket_.receive_queue);
    close_socket(shared_, socket_);
    notify_socket_ = {};
}

bool Proxy::forward_output() {
    if (is_closed()) return false;
    const bool has_output = socket_.receive_queue.size > 0;
    while (socket_.receive_queue.size > 0) {
        const size_t start = is_stream_ ? 0 : sizeof(DatagramHeader);
        std::string bytes(is_stream_ ? std::min<size_t>(socket_.receive_queue.size, max_delivery_size)
                                     : peek_datagram_header(table_, socket_).size,
                          '\0');
        table_.blocks.copy(socket_.receive_queue, start, bytes.data(), bytes.size());
        table_.blocks.drop(socket_.receive_queue, start + bytes.size());
        if (stage_ != Stage::failed) connection_->send(bytes);
    }
    if (has_output) {
        if (is_stream_) consume_stream(shared_, get_notify_fd(), socket_, 0);
        shared_.time_slice.activity |= socket_.channels & channel::any_guest;
    }
    if (find_guest_socket() == nullptr) {
        close();
    } else if (is_stream_ && find_guest_socket()->shut_for_writing &&
               !std::exchange(has_ended_sending_, true)) {
        connection_->shutdown_write();
    }
    connection_->flush_pending();
    return has_output;
}

size_t Proxy::get_receive_capacity() const {
    const Socket* receiver = find_guest_socket();
    if (receiver == nullptr || receiver->shut_for_reading) return 0;
    if (is_stream_) return std::min(get_stream_free_bytes(table_, socket_, *receiver), max_delivery_size);
    return std::cmp_less(receiver->receive_queue.size, receiver->options.at<SOL_SOCKET, SO_RCVBUF>())
               ? max_delivery_size
               : 0;
}

bool Proxy::expects_more() const {
    return find_guest_socket() != nullptr &&
           (stage_ == Stage::connecting || (stage_ == Stage::open && get_receive_capacity() > 0));
}

pollfd Proxy::get_poll_fd() const {
    pollfd poll_fd = connection_->flush_pending();
    if (!expects_more()) poll_fd.events &= ~POLLIN;
    return poll_fd;
}

bool Proxy::fetch(size_t size) {
    if (find_guest_socket() == nullptr || stage_ == Stage::failed) return true;
    if (stage_ == Stage::connecting) return (completion_ = connection_->get_connect_result()).has_value();
    if (get_receive_capacity() == 0) return true;
    size = std::clamp<size_t>(size, 1, get_receive_capacity());
    while (!completion_ && buffered_.size() < size) {
        const std::optional<Reply> reply = connection_->receive(size - buffered_.size());
        // Past its end a stream can only fail, which it does if the guest writes on.
        if (!reply || (stage_ == Stage::at_end && reply->error == 0)) return false;
        buffered_ += reply->bytes;
        if (!is_stream_ || reply->bytes.empty()) completion_ = reply->error;
    }
    return true;
}

void Proxy::deliver_connect_result(Socket& guest, int error) {
    stage_ = error == 0 ? Stage::open : Stage::failed;
    socket_.stage = Socket::Stage::connected;
    socket_.error = error;
    if (guest.stage != Socket::Stage::connecting || table_.find(guest.peer) != &socket_) return;
    guest.stage = error == 0 ? Socket::Stage::connected : Socket::Stage::unconnected;
    guest.error = error;
    if (is_stream_) error == 0 ? consume_stream(shared_, get_notify_fd(), socket_, 0) : close();
}

void Proxy::deliver_end(Socket& guest, int error) {
    stage_ = Stage::at_end;
    socket_.shut_for_writing = true;
    ::shutdown(notify_socket_.get(), SHUT_WR);
    if (error == 0) return;
    guest.error = error;
    guest.was_reset = true;
    close();
}

void Proxy::deliver_datagram(Socket& guest, std::string message, int error) {
    const bool is_connected = guest.stage == Socket::Stage::connected;
    if (is_connected && guest.remote != socket_.local) return;
    const iovec content{message.data(), message.size()};
    const DatagramHeader envelope{socket_.local, socket_.local.host.is_v4() ? ethernet_v4 : ethernet_v6,
                                  shared_.now, static_cast<uint32_t>(message.size())};
    if (error == 0) {
        enqueue_datagram(shared_, get_notify_fd(), guest, envelope, {&content, 1});
    } else {
        report_datagram_error(shared_, get_notify_fd(), guest, {socket_.local.get_endpoint(), error}, {});
    }
}

void Proxy::deliver_bytes(std::string bytes) {
    if (bytes.empty()) completion_ = 0;
    buffered_ = std::move(bytes);
    deliver();
}

std::optional<Proxy::Delivery> Proxy::deliver() {
    Socket* receiver = find_guest_socket();
    if (receiver == nullptr || (buffered_.empty() && !completion_)) return std::nullopt;
    shared_.time_slice.activity |= receiver->channels & channel::any_guest;
    const Delivery reply{ExternalEvent::Kind::reply, buffered_.size()};
    if (is_stream_ && !buffered_.empty()) {
        table_.blocks.append(receiver->receive_queue, buffered_.data(), buffered_.size());
        notify_stream_receiver(shared_, get_notify_fd(), socket_, *receiver, buffered_.size());
        buffered_.clear();
        return reply;
    }
    const int error = std::exchange(completion_, std::nullopt).value_or(0);
    if (stage_ == Stage::connecting) {
        deliver_connect_result(*receiver, error);
        return Delivery{ExternalEvent::Kind::connected, static_cast<uint64_t>(error)};
    }
    is_stream_ ? deliver_end(*receiver, error)
               : deliver_datagram(*receiver, std::exchange(buffered_, {}), error);
    return reply;
}

}  // namespace reprise
