# shellcheck shell=bash
# Upgrading the package keeps the configuration and the profiles, and restarts the daemon once.

profile_spinner
echo '# An edit by the administrator.' >>/etc/stackd.conf
await_stack spin cpu "$SPINNING"
sha256sum /etc/stackd.conf /var/lib/stackd/spin/* >/tmp/before
daemon=$(unit_property MainPID)

dpkg-deb -R stackd_*.deb /tmp/next
sed -i 's/^Version: .*/&+next/' /tmp/next/DEBIAN/control
dpkg-deb -Z none -b /tmp/next /tmp/next.deb
dpkg -i /tmp/next.deb </dev/null

[[ $(unit_property MainPID) != "$daemon" ]]
await_new_stack spin cpu "$SPINNING"
sha256sum --quiet -c /tmp/before
(($(gaps spin) == 1))
# The old daemon wrote its open window and ended in good order.
refute logged 'Failed with result'
