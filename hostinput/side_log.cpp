#include "hostinput/side_log.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "hostinput/json_writing.hpp"

namespace reprise {

HostInputLogWriter::HostInputLogWriter(std::string file)
    : file_(std::move(file)), fd_(open_file(file_, O_WRONLY | O_CREAT | O_TRUNC)) {}

void HostInputLogWriter::write(const HostInputRecord& record) {
    JsonWriter json(buffer_);
    json.write_object([&] {
        write_path_members(json, "path", record.path);
        json.write_key("dtid").write_integer(record.dtid);
        json.write_key("syscall").write_integer(record.syscall);
        write_identity_members(json, record.identity);
        write_content_member(json, record.content);
        if (record.exec) json.write_key("exec").write_boolean(true);
        if (record.kernel_object) json.write_key("kernel_object").write_boolean(true);
    });
    end_record();
}

void HostInputLogWriter::write(const HostMutationRecord& record) {
    JsonWriter json(buffer_);
    json.write_object([&] { write_path_members(json, "mutated", record.mutated); });
    end_record();
}

void HostInputLogWriter::end_record() {
    constexpr size_t block_size = size_t{64} << 10;
    buffer_ += '\n';
    ++records_;
    if (buffer_.size() < block_size) return;
    write_all(fd_.get(), buffer_, file_);
    buffer_.clear();
}

void HostInputLogWriter::finish() {
    JsonWriter json(buffer_);
    json.write_object([&] { json.write_key("records").write_integer(records_); });
    write_all(fd_.get(), buffer_ += '\n', file_);
    buffer_.clear();
    fd_.reset();
}

void HostInputLog::require_complete(std::string_view name) const {
    if (!end) fail("{} is incomplete: it has no closing count, so its run was probably interrupted", name);
    if (!complete())
        fail("{} is incomplete: it counts {} records but holds {}", name, end->records,
             opens.size() + mutations.size());
}

}  // namespace reprise
