#include "detcore/ipc/permissions.hpp"

namespace reprise::ipc {

ipc_perm make_permissions(const Credentials& credentials, key_t key, unsigned mode) {
    return {key,
            credentials.get_euid(),
            credentials.get_egid(),
            credentials.get_euid(),
            credentials.get_egid(),
            mode & ACCESSPERMS};
}

bool has_access(const ipc_perm& permissions, const Credentials& credentials, unsigned access) {
    const bool is_user =
        credentials.get_euid() == permissions.uid || credentials.get_euid() == permissions.cuid;
    const bool is_in_group =
        credentials.is_in_group(permissions.gid) || credentials.is_in_group(permissions.cgid);
    const unsigned granted = permissions.mode >> (is_user ? 6 : is_in_group ? 3 : 0);
    return credentials.get_euid() == 0 || (access & ~granted & S_IRWXO) == 0;
}

bool is_owner(const ipc_perm& permissions, const Credentials& credentials) {
    const uid_t user = credentials.get_euid();
    return user == 0 || user == permissions.uid || user == permissions.cuid;
}

}  // namespace reprise::ipc
