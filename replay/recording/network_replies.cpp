#include "replay/recording/network_replies.hpp"

#include <sys/socket.h>

#include <deque>

namespace reprise {
namespace {

// The outcome of a connection has no bytes.
struct RecordedReply {
    uint32_t connection = 0;
    bool is_outcome = false;
    Reply reply;
};

auto fields(MaybeConst<RecordedReply> auto& it) {
    return std::tie(it.connection, it.is_outcome, it.reply.error, it.reply.bytes);
}

struct ConnectionLog {
    std::optional<int> outcome;
    std::deque<Reply> replies;
};

class RecordedConnection : public ExternalConnection {
public:
    RecordedConnection(ConnectionLog conversation, bool is_stream)
        : conversation_(std::move(conversation)), is_stream_(is_stream) {}

    std::optional<int> get_connect_result() override { return conversation_.outcome; }
    void send(std::string_view /*bytes*/) override {}
    void shutdown_write() override {}

    std::optional<Reply> receive(size_t max_size) override {
        if (conversation_.replies.empty()) return std::nullopt;
        Reply& next = conversation_.replies.front();
        if (is_stream_ && next.bytes.size() > max_size) {
            Reply part{next.bytes.substr(0, max_size)};
            next.bytes.erase(0, max_size);
            return part;
        }
        Reply whole = std::move(next);
        conversation_.replies.pop_front();
        return whole;
    }

private:
    ConnectionLog conversation_;
    bool is_stream_;
};

class RecordedNetwork : public ExternalNetwork {
public:
    explicit RecordedNetwork(Decoder replies) {
        while (!replies.empty()) {
            auto recorded = replies.read<RecordedReply>();
            ConnectionLog& conversation = conversations_[recorded.connection];
            if (recorded.is_outcome) {
                conversation.outcome = recorded.reply.error;
            } else {
                conversation.replies.push_back(std::move(recorded.reply));
            }
        }
    }

    std::unique_ptr<ExternalConnection> connect(const Destination& destination) override {
        return std::make_unique<RecordedConnection>(std::move(conversations_[connections_++]),
                                                    destination.type == SOCK_STREAM);
    }

private:
    std::map<uint32_t, ConnectionLog> conversations_;
    uint32_t connections_ = 0;
};

}  // namespace

class ReplyRecorder::Connection : public ExternalConnection {
public:
    Connection(ReplyRecorder& recorder, const Destination& destination)
        : recorder_(recorder),
          number_(recorder.connections_++),
          real_(recorder.real_->connect(destination)) {}

    std::optional<int> get_connect_result() override {
        const std::optional<int> outcome = real_->get_connect_result();
        if (outcome && !std::exchange(has_outcome_, true)) record_reply({number_, true, {.error = *outcome}});
        return outcome;
    }

    std::optional<Reply> receive(size_t max_size) override {
        std::optional<Reply> reply = real_->receive(max_size);
        if (reply) record_reply({number_, false, *reply});
        return reply;
    }

    void send(std::string_view bytes) override { real_->send(bytes); }
    void shutdown_write() override { real_->shutdown_write(); }
    pollfd flush_pending() override { return real_->flush_pending(); }

private:
    void record_reply(const RecordedReply& reply) {
        constexpr size_t part_size = 256 << 10;
        recorder_.unflushed_(reply);
        if (recorder_.unflushed_.bytes().size() >= part_size) recorder_.flush();
    }

    ReplyRecorder& recorder_;
    uint32_t number_;
    std::unique_ptr<ExternalConnection> real_;
    bool has_outcome_ = false;
};

std::unique_ptr<ExternalConnection> ReplyRecorder::connect(const Destination& destination) {
    return std::make_unique<Connection>(*this, destination);
}

void ReplyRecorder::flush() {
    archive_writer_.append(entry::replies, std::string(unflushed_.bytes()));
    unflushed_.clear();
}

std::shared_ptr<ExternalNetwork> make_recorded_network(std::string_view replies, std::string_view file) {
    return std::make_shared<RecordedNetwork>(Decoder(replies, file));
}

}  // namespace reprise
