units = systemd/stackd.service systemd/stackd-web.service systemd/stackd-push.service

EXTRA_DIST += $(units) systemd/stackd.sysusers
INSTALL_HOOKS += install-units
UNINSTALL_HOOKS += uninstall-units

# The units are written for /usr, and moved to the real directories as they are installed.
.PHONY: install-units uninstall-units
install-units:
	$(MKDIR_P) '$(DESTDIR)$(systemdsystemunitdir)' '$(DESTDIR)$(sysusersdir)'
	for unit in $(notdir $(units)); do \
		$(SED) -e 's|=/usr/sbin/|=$(sbindir)/|;t' -e 's|=/usr/bin/|=$(bindir)/|' \
			$(srcdir)/systemd/$$unit >'$(DESTDIR)$(systemdsystemunitdir)'/$$unit && \
		chmod 644 '$(DESTDIR)$(systemdsystemunitdir)'/$$unit || exit; \
	done
	$(INSTALL_DATA) $(srcdir)/systemd/stackd.sysusers '$(DESTDIR)$(sysusersdir)/stackd.conf'

uninstall-units:
	for unit in $(notdir $(units)); do rm -f '$(DESTDIR)$(systemdsystemunitdir)'/$$unit; done
	rm -f '$(DESTDIR)$(sysusersdir)/stackd.conf'
