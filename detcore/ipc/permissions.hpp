// Who owns an object, and who may use it.
#pragma once

#include <sys/ipc.h>

#include "detcore/host/credentials.hpp"

namespace reprise::ipc {

enum Access : unsigned { access_none = 0, access_execute = 1, access_write = 2, access_read = 4 };

// For an object that the thread makes.
ipc_perm make_permissions(const Credentials& credentials, key_t key, unsigned mode);

bool has_access(const ipc_perm& permissions, const Credentials& credentials, unsigned access);
bool is_owner(const ipc_perm& permissions, const Credentials& credentials);

}  // namespace reprise::ipc
