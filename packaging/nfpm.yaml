# `make deb` builds the Debian package from this file.
name: ferry
arch: ${GOARCH}
version: ${VERSION}
section: net
maintainer: The Ferry developers
description: A clustered message broker in IBM MQ's model
depends: [passwd]
contents:
  - {src: dist/deb/ferry, dst: /usr/bin/ferry, file_info: {mode: 0755}}
  - {src: dist/deb/completion.bash, dst: /usr/share/bash-completion/completions/ferry, file_info: {mode: 0644}}
  - {src: dist/deb/completion.zsh, dst: /usr/share/zsh/vendor-completions/_ferry, file_info: {mode: 0644}}
  - {src: packaging/ferry.service, dst: /usr/lib/systemd/system/ferry.service, file_info: {mode: 0644}}
  - {src: packaging/node.hcl, dst: /usr/share/ferry/node.hcl, file_info: {mode: 0644}}
  - {dst: /etc/ferry, type: dir, file_info: {mode: 0755}}
  - {src: docs/*.md, dst: /usr/share/doc/ferry/}
  - {src: docs/reference/*.md, dst: /usr/share/doc/ferry/reference/}
scripts:
  postinstall: packaging/postinstall
  preremove: packaging/preremove
  postremove: packaging/postremove
