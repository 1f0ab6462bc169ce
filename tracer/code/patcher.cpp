#include "tracer/code/patcher.hpp"

#include <algorithm>
#include <cstring>

#include "tracer/code/decoder.hpp"
#include "tracer/code/known_files.hpp"
#include "tracer/code/trampolines.hpp"

namespace reprise {
namespace {

constexpr std::array<uint8_t, 2> ud2 = {0x0f, 0x0b};

// A stretch of a guest's code, edited here and written back at once.
struct CodeCopy {
    GuestAddress start;
    std::vector<uint8_t> bytes;

    bool read(GuestMemory& memory) {
        return memory.read_some(start, std::as_writable_bytes(std::span(bytes))) == bytes.size();
    }
    bool write(GuestMemory& memory) const { return memory.overwrite(start, std::as_bytes(std::span(bytes))); }
    bool matches(GuestAddress address, std::span<const uint8_t> expected) const {
        return std::ranges::equal(expected, std::span(bytes).subspan(address - start, expected.size()));
    }
    void set_bytes(GuestAddress address, std::span<const uint8_t> replacement) {
        std::ranges::copy(replacement, &bytes[address - start]);
    }
};

// A site in one mapping.
struct MappedSite {
    const Site* site;
    GuestAddress address;
    bool is_detoured;

    GuestAddress get_path_address() const { return address - site->detour.size; }
    GuestAddress get_hop_address() const {
        return get_path_address() + static_cast<uint64_t>(site->detour.hop_offset);
    }
    std::span<const uint8_t> get_path_bytes() const {
        return std::span(site->bytes).first(site->detour.size);
    }
    std::span<const uint8_t> get_instruction_bytes() const {
        return std::span(site->bytes).subspan(site->detour.size, site->instruction.length);
    }

    // Patching the site accesses only [begin(), end()).
    GuestAddress begin() const {
        return is_detoured ? std::min(get_path_address(), get_hop_address()) : address;
    }
    GuestAddress end() const {
        const GuestAddress after = address + site->instruction.length;
        return is_detoured ? std::max(after, get_hop_address() + near_jump_size) : after;
    }
    bool is_within(GuestAddress start, uint64_t size) const {
        return begin() - start < size && end() - start <= size;
    }
    CodeCopy make_empty_copy() const { return {begin(), std::vector<uint8_t>(end() - begin())}; }
};

// Where one file is mapped, and how much of it.
struct MappingKey {
    const KnownFile* file;
    GuestAddress start;
    uint64_t size;
    uint64_t offset;
    bool patches_lazily;

    size_t get_site_count() const { return patches_lazily ? file->trapped.size() : file->sites.size(); }
    auto operator<=>(const MappingKey&) const = default;
};

// The sites that need a patch in a new mapping, in the order of their bytes.
std::vector<MappedSite> find_sites_to_patch(const MappingKey& mapping_key, bool detours) {
    std::vector<MappedSite> sites;
    const KnownFile& file = *mapping_key.file;
    for (size_t index = 0; index < file.sites.size(); index++) {
        const Site& site = file.sites[index];
        const bool is_needed = !mapping_key.patches_lazily || needs_trap(site.instruction.kind) ||
                               std::ranges::count(file.trapped, index) != 0;
        MappedSite mapped_site{&site, mapping_key.start + (site.offset - mapping_key.offset),
                               detours && is_needed && site.detour.size != 0};
        if (!mapped_site.is_within(mapping_key.start, mapping_key.size)) mapped_site.is_detoured = false;
        if (mapped_site.is_detoured ||
            (needs_trap(site.instruction.kind) && mapped_site.is_within(mapping_key.start, mapping_key.size)))
            sites.push_back(mapped_site);
    }
    std::ranges::sort(sites, {}, &MappedSite::begin);
    return sites;
}

// Takes from `sites` the first few that dirty consecutive pages.
std::span<const MappedSite> take_page_run(std::span<const MappedSite>& sites, CodeCopy& copy) {
    GuestAddress end = sites[0].end();
    size_t count = 1;
    for (; count < sites.size() && page_floor(value(sites[count].begin())) <= page_ceil(value(end)); ++count)
        end = std::max(end, sites[count].end());
    copy = {sites[0].begin(), std::vector<uint8_t>(end - sites[0].begin())};
    return std::exchange(sites, sites.subspan(count)).first(count);
}

}  // namespace

struct Patcher::State {
    // The cached writes for the next mapping with the same MappingKey.
    struct Writes {
        size_t site_count = 0;
        std::vector<CodeCopy> runs;
    };

    bool detours;
    Trampolines pool;
    KnownFiles files;
    std::map<MappingKey, Writes> writes;
    std::map<std::tuple<const KnownFile*, uint64_t, GuestAddress>, std::optional<GuestAddress>> trampolines;

    std::optional<GuestAddress> get_trampoline(const KnownFile& file, const MappedSite& mapped_site) {
        const auto [known, is_new] =
            trampolines.try_emplace({&file, mapped_site.site->offset, mapped_site.address});
        if (is_new) known->second = pool.assemble(*mapped_site.site, mapped_site.address);
        return known->second;
    }

    // Returns false if the code differs from the file's. Differing code is not patched.
    bool patch(const KnownFile& file, const MappedSite& mapped_site, CodeCopy& copy) {
        const Detour& detour = mapped_site.site->detour;
        if (!copy.matches(mapped_site.address, mapped_site.get_instruction_bytes())) return false;
        if (needs_trap(mapped_site.site->instruction.kind)) copy.set_bytes(mapped_site.address, ud2);
        if (!mapped_site.is_detoured) return true;
        if (!copy.matches(mapped_site.get_path_address(), mapped_site.get_path_bytes()) ||
            (detour.hop_offset != 0 && !copy.matches(mapped_site.get_hop_address(), detour.padding)))
            return false;
        const std::optional<GuestAddress> trampoline = get_trampoline(file, mapped_site);
        if (!trampoline) return true;

        std::array<uint8_t, near_jump_size> jump = {0xe9};
        const auto distance =
            static_cast<uint32_t>(*trampoline - (mapped_site.get_hop_address() + near_jump_size));
        std::memcpy(&jump[1], &distance, sizeof distance);
        copy.set_bytes(mapped_site.get_hop_address(), jump);
        if (detour.hop_offset != 0)
            copy.set_bytes(
                mapped_site.get_path_address(),
                std::array<uint8_t, 2>{0xeb, static_cast<uint8_t>(detour.hop_offset - short_jump_size)});
        return true;
    }

    // Patches a new mapping site by site, and caches the writes if all its code matched the file.
    bool patch(GuestMemory& memory, const MappingKey& mapping_key) {
        const KnownFile& file = *mapping_key.file;
        const std::vector<MappedSite> sites = find_sites_to_patch(mapping_key, detours);
        Writes new_writes{mapping_key.get_site_count()};
        bool matches_file = true;
        for (std::span remaining(sites); !remaining.empty();) {
            CodeCopy& copy = new_writes.runs.emplace_back();
            const std::span run = take_page_run(remaining, copy);
            if (!copy.read(memory)) return false;
            for (const MappedSite& mapped_site : run) matches_file &= patch(file, mapped_site, copy);
            if (!copy.write(memory)) return false;
        }
        if (matches_file && !file.is_recently_modified) writes[mapping_key] = std::move(new_writes);
        return matches_file;
    }

    // For code that may be running. False if it is not the file's.
    bool add_detour(GuestMemory& memory, MappedCode::Mapping& mapping, size_t index,
                    std::span<const GuestAddress> resume_points) {
        const Site& site = mapping.file->sites[index];
        const MappedSite mapped_site{&site, mapping.start + (site.offset - mapping.offset), true};
        if ((index < mapping.initial_site_count && !mapping.patches_lazily) || site.detour.size == 0 ||
            std::ranges::count(mapping.later_sites, index) != 0)
            return true;
        // A thread would resume inside the overwritten bytes: retry at a later trap.
        if (std::ranges::any_of(resume_points, [&](GuestAddress point) {
                return point > mapped_site.get_path_address() &&
                       point < mapped_site.get_path_address() + site.detour.overwritten_size;
            }))
            return true;

        mapping.later_sites.push_back(index);
        CodeCopy copy = mapped_site.make_empty_copy();
        if (!mapped_site.is_within(mapping.start, mapping.size) || !copy.read(memory)) return true;
        if (!patch(*mapping.file, mapped_site, copy)) return false;
        copy.write(memory);
        return true;
    }
};

Patcher::Patcher(PatchTarget target) : state_(new State{target.detours, Trampolines(target)}) {}
Patcher::~Patcher() = default;

bool Patcher::on_mapped(GuestMemory& memory, MappedCode& code, const std::string& host_path,
                        const FileKey& key, GuestAddress start, uint64_t size, uint64_t offset) {
    size = page_ceil(size);
    KnownFile& file = state_->files.get_or_scan(host_path, key);
    // Each patched page is copied for each process. The cache holds every site that any program has called,
    // so a frequently mapped file gets detours only for the sites that trap in this run.
    constexpr size_t max_eager_mappings = 12;
    const bool patches_lazily = ++file.times_mapped > max_eager_mappings;
    code.add({&file, start, size, offset, file.sites.size(), patches_lazily, file.trapped.size()});
    if (!file.is_scanned || file.sites.empty()) return file.is_scanned;

    const MappingKey mapping_key{&file, start, size, offset, patches_lazily};
    const auto known = state_->writes.find(mapping_key);
    if (known == state_->writes.end() || known->second.site_count != mapping_key.get_site_count())
        return state_->patch(memory, mapping_key);
    return std::ranges::all_of(known->second.runs, [&](const CodeCopy& run) { return run.write(memory); });
}

void Patcher::on_trap(GuestMemory& memory, MappedCode& code, GuestAddress site,
                      std::span<const GuestAddress> resume_points) {
    MappedCode::Mapping* mapping = state_->detours ? code.find_mapping(site) : nullptr;
    if (mapping == nullptr || !mapping->file->is_scanned) return;
    KnownFile& file = *mapping->file;
    const size_t known_sites = file.sites.size();
    const size_t index = state_->files.get_or_plan_site(file, mapping->offset + (site - mapping->start));
    if (file.sites[index].detour.size == 0) return;
    if (std::ranges::count(file.trapped, index) == 0) file.trapped.push_back(index);
    // The program rewrites this code, and next time it would rewrite the detour.
    if (!state_->add_detour(memory, *mapping, index, resume_points) && index == known_sites)
        file.sites[index] = {.offset = file.sites[index].offset};
}

void Patcher::apply_known_detours(GuestMemory& memory, MappedCode& code,
                                  std::span<const GuestAddress> resume_points) {
    for (MappedCode::Mapping& mapping : code.mappings())
        while (mapping.synced_trap_count < mapping.file->trapped.size())
            state_->add_detour(memory, mapping, mapping.file->trapped[mapping.synced_trap_count++],
                               resume_points);
}

void Patcher::remove_detours(GuestMemory& memory, const MappedCode& code, GuestAddress address) const {
    constexpr uint64_t max_displaced_size = near_jump_size + max_instruction_length;
    const MappedCode::Mapping* mapping = state_->detours ? code.find_mapping(address) : nullptr;
    if (mapping == nullptr) return;
    for (const Site& site : mapping->file->sites) {
        const MappedSite mapped_site{&site, mapping->start + (site.offset - mapping->offset), true};
        if (site.detour.size == 0 || mapped_site.address <= address ||
            mapped_site.get_path_address() >= address + max_displaced_size)
            continue;
        // The mapping may be stale, so the bytes must be a detour's.
        const GuestAddress hop = mapped_site.get_hop_address();
        CodeCopy copy = mapped_site.make_empty_copy();
        if (!copy.read(memory)) continue;
        const std::optional<Instruction> jump = decode(
            {reinterpret_cast<const char*>(&copy.bytes[hop - copy.start]), near_jump_size}, value(hop));
        if (!jump || find_original_address(GuestAddress{jump->target}) != mapped_site.get_path_address())
            continue;
        copy.set_bytes(mapped_site.get_path_address(), mapped_site.get_path_bytes());
        copy.write(memory);
    }
}

std::optional<ReplacedInstruction> Patcher::find_replaced_instruction(GuestMemory& memory,
                                                                      const MappedCode& code,
                                                                      GuestAddress site) const {
    const MappedCode::Mapping* mapping = code.find_mapping(site);
    if (mapping == nullptr) return std::nullopt;
    const auto index = mapping->file->indexes.find(mapping->offset + (site - mapping->start));
    if (index == mapping->file->indexes.end()) return std::nullopt;
    const MappedSite mapped_site{&mapping->file->sites[index->second], site, false};
    CodeCopy copy = mapped_site.make_empty_copy();
    if (!needs_trap(mapped_site.site->instruction.kind) || !copy.read(memory) || !copy.matches(site, ud2) ||
        !copy.matches(site + ud2.size(), mapped_site.get_instruction_bytes().subspan(ud2.size())))
        return std::nullopt;
    return mapped_site.site->instruction;
}

std::optional<GuestAddress> Patcher::find_original_address(GuestAddress address) const {
    return state_->pool.find_original_address(address);
}

void Patcher::save() { state_->files.save(); }

}  // namespace reprise
