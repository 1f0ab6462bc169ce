#include "tracer/code/lock_sites.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "tracer/code/code_map.hpp"
#include "tracer/code/known_files.hpp"
#include "tracer/code/runtime_code.hpp"

namespace reprise {
namespace {

// A lock prefix before one of the opcodes that take it, or an xchg with memory, which needs none.
bool may_be_locked(std::string_view code) {
    const auto byte = [&code](size_t position) {
        return position < code.size() ? static_cast<uint8_t>(code[position]) : 0;
    };
    if ((byte(0) & 0xfe) == 0x86) return byte(1) < 0xc0;
    if (byte(0) != 0xf0) return false;
    size_t position = byte(1) == 0x66 ? 2 : 1;
    if ((byte(position) & 0xf0) == 0x40) position++;
    const int opcode = byte(position);
    return opcode == 0x0f || (opcode < 0x38 && (opcode & 6) == 0) || (opcode & 0xf8) == 0x80 ||
           (opcode & 0xf6) == 0xf6;
}

std::vector<LockSite> scan_for_locks(const KnownFile& file) {
    if (file.name.contains("/ld-linux")) return {};
    ElfFile elf = reopen_elf(file);
    if (elf.has_self_modifying_code()) return {};
    CodeMap map(elf);
    std::vector<LockSite> sites;
    for (const AddressRange& range : elf.code()) {
        const std::string code = elf.read_loaded(range.begin, range.end - range.begin);
        for (size_t position = 0; position < code.size(); position++) {
            if (!may_be_locked(std::string_view(code).substr(position))) continue;
            const Function* function = map.table().find_containing(range.begin + position);
            const Flow* flow = function != nullptr ? map.find_flow(range.begin + position) : nullptr;
            if (flow == nullptr) continue;
            for (const auto& [address, instruction] : flow->instructions)
                if (const std::optional<uint64_t> offset = elf.to_offset(address);
                    instruction.is_locked && offset)
                    sites.push_back({*offset, load_at<std::array<char, 2>>(elf.read_code(address), 0)});
            position = function->end - range.begin - 1;
        }
    }
    std::erase_if(sites,
                  [end = find_go_runtime_end(file)](const LockSite& site) { return site.offset < end; });
    std::ranges::sort(sites, {}, &LockSite::offset);
    return sites;
}

std::vector<LockSite> load_or_scan_for_locks(const KnownFile& file) {
    static_assert(std::has_unique_object_representations_v<LockSite>);
    constexpr size_t max_cached_files = 1024;
    // A recorded copy has the name of its original, which the scan depends on.
    if (file.is_recently_modified || file.key.is_content_key()) return scan_for_locks(file);
    const SiteCache cache(get_state_directory() + "/locks");
    if (const std::optional<std::string> body = cache.load_bytes(file.key);
        body && body->size() % sizeof(LockSite) == 0) {
        std::vector<LockSite> sites(body->size() / sizeof(LockSite));
        std::ranges::copy(*body, reinterpret_cast<char*>(sites.data()));
        return sites;
    }
    const std::vector<LockSite> sites = scan_for_locks(file);
    // An empty result may mean that the file is gone.
    if (sites.empty()) return sites;
    cache.store_bytes(file.key, {reinterpret_cast<const char*>(sites.data()), std::span(sites).size_bytes()});
    cache.prune(max_cached_files);
    return sites;
}

}  // namespace

std::span<const LockSite> find_lock_sites(const MappedCode::Mapping& mapping) {
    // The cache outlives the run, since a search makes hundreds of runs.
    static std::map<FileKey, std::vector<LockSite>> scanned;
    const auto [entry, is_new] = scanned.try_emplace(mapping.file->key);
    std::vector<LockSite>& sites = entry->second;
    if (is_new) sites = load_or_scan_for_locks(*mapping.file);
    return {std::ranges::lower_bound(sites, mapping.offset, {}, &LockSite::offset),
            std::ranges::lower_bound(sites, mapping.offset + mapping.size, {}, &LockSite::offset)};
}

}  // namespace reprise
