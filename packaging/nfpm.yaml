name: arauto
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: The Arauto authors
description: Stores events, signs them and delivers them to webhooks, in order
homepage: https://github.com/arauto-webhooks/arauto
license: MIT
depends: [ca-certificates, adduser]
contents:
  - { src: dist/stage/arauto, dst: /usr/bin/arauto }
  - { src: packaging/arauto.service, dst: /lib/systemd/system/arauto.service }
  - { src: packaging/arauto.toml, dst: /etc/arauto/arauto.toml, type: config|noreplace, file_info: { mode: 0640 } }
  - { src: LICENSE, dst: /usr/share/doc/arauto/copyright }
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
  postremove: packaging/postrm
