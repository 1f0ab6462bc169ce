// The ordered results of a run's host queries: a recording run writes them, and a replay reads them.
#pragma once

#include <span>

#include "detcore/abi/shared_state.hpp"

namespace reprise {

// A query is a syscall number or one of these values.
enum HostQuery : uint16_t {
    query_cpuid = 2000,
    query_auxiliary_vector,
    query_tracer,       // any query made by the tracer
    query_credentials,  // a user or group that came with a message
    query_inherited,    // the number of a duplicate of an inherited descriptor
};

// `CycleBuffer` makes the tracer flush the full buffer (recording) or refill the empty one (replay).
template <typename CycleBuffer>
class RecordedResults {
public:
    RecordedResults(SharedState& shared, CycleBuffer cycle_buffer)
        : shared_(shared), buffer_(shared.recorded_results), cycle_buffer_(cycle_buffer) {}

    // The caller must then pass `size` bytes to write_payload().
    void write_header(uint16_t query, int64_t result, uint64_t size) {
        ResultHeader header = make_header(query);
        header.result = result;
        header.size = size;
        write_payload(&header, sizeof header);
    }

    void write_payload(const void* from, size_t size) {
        for (const auto* bytes = static_cast<const std::byte*>(from); size > 0;) {
            if (buffer_.next >= buffer_.bytes.size()) cycle_buffer_();
            const size_t start = buffer_.next % buffer_.bytes.size();
            const size_t chunk_bytes = std::min(size, buffer_.bytes.size() - start);
            std::memcpy(&buffer_.bytes[start], bytes, chunk_bytes);
            buffer_.next = static_cast<uint32_t>(start + chunk_bytes);
            bytes += chunk_bytes;
            size -= chunk_bytes;
        }
    }

    // Returns null unless the next result matches `query`, the current thread and the current event.
    const ResultHeader* read_header(uint16_t query) {
        const ResultHeader expected = make_header(query);
        ResultHeader& header = buffer_.header;
        for (;; buffer_.has_header = false) {
            if (!buffer_.has_header) {
                read_bytes(nullptr, std::exchange(buffer_.unread_bytes, 0));
                if (read_bytes(&header, sizeof header) != sizeof header) return nullptr;
                buffer_.has_header = true;
                buffer_.unread_bytes = header.size;
            }
            if (static_cast<int32_t>(header.event - expected.event) >= 0) break;
        }
        if (header.event != expected.event || header.thread != expected.thread || header.query != query)
            return nullptr;
        buffer_.has_header = false;
        return &header;
    }

    // Copies up to `max_size` payload bytes of the result that read_header() returned. Returns the byte
    // count.
    size_t read_payload(void* to, size_t max_size) {
        const size_t size = std::min<uint64_t>(max_size, buffer_.unread_bytes);
        buffer_.unread_bytes -= size;
        return read_bytes(to, size);
    }

private:
    ResultHeader make_header(uint16_t query) const {
        return {static_cast<uint32_t>(shared_.event_count),
                static_cast<uint16_t>(shared_.get_current_thread().id), query};
    }

    size_t read_bytes(void* to, size_t size) {
        size_t copied = 0;
        while (copied < size) {
            if (buffer_.next >= buffer_.end) cycle_buffer_();
            const size_t start = buffer_.next;
            const size_t end = std::min<size_t>(buffer_.end, buffer_.bytes.size());
            if (start >= end) break;
            const size_t chunk_bytes = std::min(size - copied, end - start);
            if (to != nullptr)
                std::memcpy(static_cast<std::byte*>(to) + copied, &buffer_.bytes[start], chunk_bytes);
            buffer_.next = static_cast<uint32_t>(start + chunk_bytes);
            copied += chunk_bytes;
        }
        return copied;
    }

    SharedState& shared_;
    ResultBuffer& buffer_;
    CycleBuffer cycle_buffer_;
};

}  // namespace reprise
