# shellcheck shell=bash
# What the scripts that fetch from Debian's archive share.

PATH=$PATH:/usr/sbin:/sbin
# shellcheck disable=SC2034 # for those scripts
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/stackd

# Prints the address of the archive that this host's apt uses.
archive_address() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p |
        grep . || { echo "apt knows no Debian archive. Run: apt-get update" >&2 && return 1; }
}

# archive_sources SUITE... prints a sources.list.
archive_sources() {
    local address suite
    address=$(archive_address) || return
    for suite; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $address $suite main"
    done
}
