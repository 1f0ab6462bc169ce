#include "replay/recording/file_unpacker.hpp"

#include <elf.h>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "hostinput/rules.hpp"
#include "tracer/code/known_files.hpp"

namespace reprise {
namespace {

constexpr uint64_t max_packed_size = 1 << 20;
constexpr size_t pack_buffer_size = 256 << 10;

// What a file takes on disk beside its bytes.
constexpr uint64_t file_overhead_bytes = 4096;

}  // namespace

FileUnpacker::FileUnpacker(std::string directory)
    : directory_(std::move(directory)),
      pack_(
          open_file(join_path(directory_, pack_file_name), O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR)) {}

void FileUnpacker::write(int fd, uint64_t offset, std::string_view bytes) const {
    if (!write_at(fd, offset, bytes))
        fail_errno("cannot unpack into {} (set REPRISE_STATE_DIR to use another directory)", directory_);
}

void FileUnpacker::flush_pack() {
    write(pack_.get(), pack_size_, unflushed_);
    pack_size_ += unflushed_.size();
    unflushed_.clear();
}

void FileUnpacker::set_pack_offset(uint32_t file_id, uint64_t offset) {
    if (file_id >= pack_offsets_.size()) pack_offsets_.resize(file_id + size_t{1});
    pack_offsets_[file_id] = offset;
}

UniqueFd FileUnpacker::open_standalone_file(const FileEntry& file, ArchiveReader& archive) {
    const std::string path = join_path(directory_, std::to_string(file.file_id));
    archive.charge(2 * file_overhead_bytes);
    if (named_.insert(file.file_id).second)
        write(open_file(path + original_name_suffix, O_WRONLY | O_CREAT).get(), 0, file.path);
    return open_file(path, O_WRONLY | O_CREAT, S_IRWXU);
}

void FileUnpacker::add_copy(const FileEntry& file, const Location& original, ArchiveReader& archive) {
    if (original.file == pack_file_name && !file.offset)
        return set_pack_offset(file.file_id, original.offset);
    flush_pack();
    archive.charge(original.size);
    const UniqueFd from = open_file(join_path(directory_, original.file), O_RDONLY);
    std::string bytes;
    const UniqueFd to = open_standalone_file(file, archive);
    for (uint64_t done = 0; done < original.size; done += bytes.size()) {
        bytes.resize(std::min(max_packed_size, original.size - done));
        if (!read_padded(from.get(), original.offset + done, bytes)) fail_errno("cannot read {}", directory_);
        write(to.get(), file.offset.value_or(0) + done, bytes);
    }
}

void FileUnpacker::add(const FileEntry& file, const ArchiveEntry& entry, ArchiveReader& archive) {
    if (entry.link_target) {
        const auto original = locations_.find(*entry.link_target);
        if (original == locations_.end())
            archive.reject(fmt::format("{} is a link to {}, which is not an earlier entry", entry.name,
                                       *entry.link_target));
        return add_copy(file, original->second, archive);
    }

    const bool is_small = !file.offset && entry.size <= max_packed_size;
    const size_t start = unflushed_.size();
    if (is_small) archive.read_content([this](std::string_view bytes) { unflushed_ += bytes; });
    // ELF files stay out of the pack: patching and symbolization need a separate file.
    if (is_small && !std::string_view(unflushed_).substr(start).starts_with(ELFMAG)) {
        locations_[entry.name] = {pack_file_name, pack_size_ + start, entry.size};
        set_pack_offset(file.file_id, pack_size_ + start);
        if (unflushed_.size() >= pack_buffer_size) flush_pack();
        return;
    }

    const UniqueFd own = open_standalone_file(file, archive);
    uint64_t offset = file.offset.value_or(0);
    locations_[entry.name] = {std::to_string(file.file_id), offset, entry.size};
    const auto take = [&](std::string_view bytes) {
        write(own.get(), offset, bytes);
        offset += bytes.size();
    };
    if (!is_small) return archive.read_content(take);
    take(std::string_view(unflushed_).substr(start));
    unflushed_.resize(start);
}

void FileUnpacker::finish() {
    flush_pack();
    write(pack_.get(), 0,
          {reinterpret_cast<const char*>(pack_offsets_.data()), pack_offsets_.size() * sizeof(uint64_t)});
}

}  // namespace reprise
