#include "detcore/code/guest_code.hpp"

namespace reprise {
namespace {

std::vector<GuestAddress> get_sibling_resume_addresses(const Thread& thread) {
    std::vector<GuestAddress> addresses;
    for (const auto& other : thread.process.threads)
        if (other.get() != &thread && other->resume_point == Thread::ResumePoint::user_code)
            addresses.push_back(GuestAddress{other->registers.rip});
    return addresses;
}

}  // namespace

GuestCode::GuestCode(const RunOptions& options, SharedState& shared, Diagnostics& diagnostics,
                     Patcher& patcher, TaskTable& tasks)
    : options_(options), shared_(shared), diagnostics_(diagnostics), patcher_(patcher), tasks_(tasks) {
    shared_.patch_free_code.generation = 1;
}

void GuestCode::patch(Thread& thread, Fd fd, const PatchFreeCode::Mapping& mapping) {
    Inode& inode = shared_.inodes.entries[mapping.inode];
    const std::string path = get_proc_fd_path(thread, fd);
    FileKey key{inode.dev, inode.ino, inode.size, inode.host_mtime, inode.host_ctime};
    // A recorded file has a new inode in each replay, so it is keyed by content.
    if (options_.is_replay()) key = FileKey::from_content(inode.content_digest, inode.size);
    // The guest may have written it since it opened it.
    if (struct stat status{}; inode.guest_wrote && ::stat(path.c_str(), &status) == 0)
        key = FileKey::from_stat(status);

    MappedCode& code = thread.process.address_space->code;
    if (!patcher_.on_mapped(thread.process.memory, code, path, key, GuestAddress{mapping.address},
                            mapping.size, mapping.offset))
        return diagnostics_.note_uncontrolled("cpuid and rdrand in code that could not be scanned");
    if (const MappedCode::Mapping& added = code.mappings().back(); added.initial_site_count == 0) {
        inode.patch_free_generation = shared_.patch_free_code.generation;
        patch_free_files_[mapping.inode] = added.file;
    }
}

void GuestCode::register_patch_free_mappings() {
    auto& unreported = shared_.patch_free_code.unreported;
    for (const PatchFreeCode::Mapping& mapping : unreported) {
        const Thread* thread = tasks_.find_thread(mapping.thread);
        const auto file = patch_free_files_.find(mapping.inode);
        if (thread != nullptr && file != patch_free_files_.end())
            thread->process.address_space->code.add(
                {file->second, GuestAddress{mapping.address}, page_ceil(mapping.size), mapping.offset, 0});
    }
    unreported.clear();
}

void GuestCode::prepare_to_fork(Thread& thread) {
    std::vector<GuestAddress> addresses = get_sibling_resume_addresses(thread);
    addresses.push_back(GuestAddress{thread.registers.rip});
    patcher_.apply_known_detours(thread.process.memory, thread.process.address_space->code, addresses);
}

void GuestCode::register_trap_site(Thread& thread, GuestAddress site) {
    Process& process = thread.process;
    patcher_.on_trap(process.memory, process.address_space->code, site, get_sibling_resume_addresses(thread));
    if (const MappedCode::Mapping* mapping = process.address_space->code.find_mapping(site);
        mapping != nullptr && mapping->initial_site_count == 0)
        shared_.patch_free_code.generation++;
}

}  // namespace reprise
