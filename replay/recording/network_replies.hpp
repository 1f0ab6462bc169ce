// Records the replies of the external network, and supplies them to a replay.
#pragma once

#include <memory>

#include "detcore/api/external_network.hpp"
#include "replay/recording/async_archive_writer.hpp"

namespace reprise {

// Passes everything on to the real network.
class ReplyRecorder : public ExternalNetwork {
public:
    ReplyRecorder(AsyncArchiveWriter& writer, std::shared_ptr<ExternalNetwork> real)
        : archive_writer_(writer), real_(std::move(real)) {}

    std::unique_ptr<ExternalConnection> connect(const Destination& destination) override;
    void flush();

private:
    class Connection;

    AsyncArchiveWriter& archive_writer_;
    std::shared_ptr<ExternalNetwork> real_;
    uint32_t connections_ = 0;
    Encoder unflushed_;
};

// Sends nothing. `file` is for errors.
std::shared_ptr<ExternalNetwork> make_recorded_network(std::string_view replies, std::string_view file);

}  // namespace reprise
