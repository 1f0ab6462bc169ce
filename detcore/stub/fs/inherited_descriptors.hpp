// Registers the descriptors that the command inherits from Reprise's caller.
#pragma once

#include "detcore/abi/syscall_types.hpp"

namespace reprise::stub {

// Call in the command's first exec, once the image is loaded.
void adopt_inherited_descriptors();

// Has the effects of opening `name`, but returns a duplicate of `fd`.
long open_inherited_file(Fd fd, PathName name, unsigned flags);

}  // namespace reprise::stub
