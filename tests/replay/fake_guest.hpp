// Makes real syscalls in a scratch directory, and notifies observers as a run would.
#pragma once

#include <fcntl.h>

#include <map>
#include <random>
#include <string>
#include <vector>

#include "detcore/api/run_observer.hpp"

namespace reprise {

// Names are relative to the directory. Every call may fail, as a guest's may.
class FakeGuest {
public:
    FakeGuest(std::string directory, std::vector<RunObserver*> observers);

    void read(const std::string& name);
    void write(const std::string& name, uint64_t offset, std::string_view bytes);
    void append(const std::string& name, std::string_view bytes);
    void replace(const std::string& name, std::string_view bytes);
    void truncate(const std::string& name, uint64_t size);
    void create_node(const std::string& name, mode_t type);  // a symlink leads nowhere
    void link(const std::string& from, const std::string& to);
    void remove(const std::string& name);
    void rename(const std::string& from, const std::string& to, unsigned flags = 0);
    void chmod(const std::string& name, mode_t mode);
    void chown(const std::string& name, uid_t owner);
    void set_mtime(const std::string& name, time_t seconds);
    void set_xattr(const std::string& name, const std::string& key, std::string_view value);  // empty removes

    void make_random_syscalls(std::mt19937& random, int calls);

private:
    std::string get_path(const std::string& name) const { return directory_ + "/" + name; }
    void notify_change(const PendingChange& change);
    void emit_event(Event event, long result);
    int open(const std::string& file, int flags);
    void write_through(const std::string& name, int flags, uint64_t offset, std::string_view bytes);
    void change_metadata(const std::string& name, uint16_t call,
                         const std::function<int(const char*)>& perform);
    void rebind(const PendingChange& change, uint16_t call,
                const std::function<int(const char*, const char*)>& perform);

    std::string directory_;
    std::vector<RunObserver*> observers_;
    uint64_t events_ = 0;
};

// All state that undo must restore, by path. Hard links to one file share its first path.
std::map<std::string, std::string> describe_tree(const std::string& directory);

// Returns once a write would get a later mtime than any so far.
void wait_for_file_clock_tick();

}  // namespace reprise
