# Shared by the tests of the packages, whose arguments are BUILD and PACKAGES. Enters a scratch directory.
set -euo pipefail
build=$1 packages=$2
source=$(dirname "$(dirname "$(dirname "$(readlink -f "$0")")")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# expect WHAT ACTUAL EXPECTED
expect() {
    [[ $2 == "$3" ]] && return
    printf '%s: expected %q, got %q\n' "$1" "$3" "$2" >&2
    exit 1
}

# expect_match WHAT ACTUAL GLOB
expect_match() {
    # shellcheck disable=SC2053
    [[ $2 == $3 ]] || expect "$@"
}

# Prints the command's exit status, and sends its output to stderr.
get_status() {
    "$@" >&2 && echo 0 || echo $?
}
