# Installs this folder. Where there is no make, run ./install.sh PREFIX.

PREFIX ?= /usr/local
export PREFIX DESTDIR

.PHONY: all install uninstall
all:
	@echo 'bin/kzoo runs from here. To install it: make install PREFIX=DIR'
install:
	@sh ./install.sh "$$PREFIX"
uninstall:
	@sh share/kzoo/uninstall.sh "$$PREFIX"
